// Package shell reads shell scripts without running them.
package shell

import (
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Forever is the length of a sleep that outlasts any sandbox. Many can be added
// up without overflow.
const Forever = 365 * 24 * time.Hour

// Command is a simple command of a script.
type Command struct {
	// Args is never empty. Quotes are removed and the script's own variables
	// filled in; whatever would take running something expands to nothing.
	Args []string
	// Output is the file to which the command is redirected, if any.
	Output string
	// Conditional is set inside a branch, a loop or a function.
	Conditional bool
	// Background is set when the script does not wait for the command.
	Background bool
}

// Name returns the program's name without its directory.
func (c Command) Name() string { return path.Base(c.Args[0]) }

// Sleep returns how long the command sleeps, and whether it is a valid sleep.
func (c Command) Sleep() (time.Duration, bool) {
	if c.Name() != "sleep" || len(c.Args) != 2 {
		return 0, false
	}
	number, unit := c.Args[1], time.Second
	for suffix, length := range map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour} {
		if rest, ok := strings.CutSuffix(c.Args[1], suffix); ok {
			number, unit = rest, length
		}
	}
	count, err := strconv.ParseFloat(number, 64) // accepts "infinity", as sleep does
	if err != nil || count < 0 || math.IsNaN(count) {
		return 0, false
	}
	return time.Duration(min(count*float64(unit), float64(Forever))), true
}

// Commands returns the simple commands of a Bash script in the order written.
func Commands(script string) (_ []Command, err error) {
	// The expander panics on the few forms that it lacks, such as ${name@K}.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading shell script: %v", cause)
		}
	}()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, fmt.Errorf("parsing shell script: %w", err)
	}
	r := &reader{variables: map[string]string{}}
	r.config = &expand.Config{
		Env:       expand.FuncEnviron(func(name string) string { return r.variables[name] }),
		CmdSubst:  func(io.Writer, *syntax.CmdSubst) error { return nil },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}
	r.statements(Command{}, file.Stmts...)
	return r.commands, nil
}

type reader struct {
	config    *expand.Config
	variables map[string]string
	commands  []Command
}

// statements collects commands, each of which inherits the flags of outer.
func (r *reader) statements(outer Command, statements ...*syntax.Stmt) {
	for _, statement := range statements {
		here := outer
		here.Background = here.Background || statement.Background
		conditional := here
		conditional.Conditional = true

		switch command := statement.Cmd.(type) {
		case nil:
		case *syntax.CallExpr:
			r.call(here, command, statement.Redirs)
		case *syntax.DeclClause:
			r.assign(command.Args)
		case *syntax.Block:
			r.statements(here, command.Stmts...)
		case *syntax.Subshell:
			r.statements(here, command.Stmts...)
		case *syntax.BinaryCmd:
			r.statements(here, command.X)
			if command.Op == syntax.OrStmt {
				here = conditional
			}
			r.statements(here, command.Y)
		default:
			syntax.Walk(command, func(node syntax.Node) bool {
				inner, ok := node.(*syntax.Stmt)
				if ok {
					r.statements(conditional, inner)
				}
				return !ok
			})
		}
	}
}

func (r *reader) call(command Command, call *syntax.CallExpr, redirects []*syntax.Redirect) {
	if len(call.Args) == 0 {
		r.assign(call.Assigns)
		return
	}
	var args []string
	for _, word := range call.Args {
		// Braces stay as written, since a range such as {1..999999999} has no bound.
		if slices.ContainsFunc(word.Parts, hasBrace) {
			args = append(args, r.literal(word))
			continue
		}
		fields, err := expand.Fields(r.config, word)
		if err != nil {
			return // A shell would not run a command whose words fail to expand either.
		}
		args = append(args, fields...)
	}
	for len(args) > 0 && slices.Contains([]string{"sudo", "exec"}, args[0]) {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	command.Args = args
	for _, redirect := range redirects {
		if redirect.N == nil && (redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut) {
			command.Output = r.literal(redirect.Word)
		}
	}
	r.commands = append(r.commands, command)
}

func hasBrace(part syntax.WordPart) bool {
	literal, unquoted := part.(*syntax.Lit)
	return unquoted && strings.Contains(literal.Value, "{")
}

// maxVariable stops a script that keeps doubling a variable from exhausting memory.
const maxVariable = 64 << 10

func (r *reader) assign(assignments []*syntax.Assign) {
	for _, assignment := range assignments {
		if assignment.Name == nil || assignment.Naked {
			continue
		}
		value := r.literal(assignment.Value)
		if assignment.Append {
			value = r.variables[assignment.Name.Value] + value
		}
		r.variables[assignment.Name.Value] = value[:min(len(value), maxVariable)]
	}
}

func (r *reader) literal(word *syntax.Word) string {
	text, err := expand.Literal(r.config, word)
	if err != nil {
		return ""
	}
	return text
}
