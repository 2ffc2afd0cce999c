package terminal

import "testing"

func TestCommand(t *testing.T) {
	for word, want := range map[string]string{
		"--verb=get,list": "--verb=get,list",
		"":                "''",
		"a=$(reboot)":     "'a=$(reboot)'",
		"it's; true":      `"it's; true"`,
		"red\x1b[31m":     `$'red\x1b[31m'`,
	} {
		if got := Command("echo", word); got != "echo "+want {
			t.Errorf("%q became %s, want %s", word, got, want)
		}
	}
}
