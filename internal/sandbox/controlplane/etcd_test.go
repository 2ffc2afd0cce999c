package controlplane

import (
	"context"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/dovetail/dovetail/internal/sandbox/process"
)

// askVersion asks etcd for its version, with the named certificate from dir or with none.
func askVersion(ctx context.Context, url, dir, certificate string) error {
	settings := rest.TLSClientConfig{CAFile: filepath.Join(dir, "etcd-ca.crt"), NextProtos: []string{"http/1.1"}}
	if certificate != "" {
		settings.CertFile, settings.KeyFile = filepath.Join(dir, certificate+".crt"), filepath.Join(dir, certificate+".key")
	}
	client, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: settings})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/version", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestEtcdAnswersOnlyItsOwnCertificate(t *testing.T) {
	programs, dir := findPrograms(t), t.TempDir()
	if _, err := writeCredentials(dir, "token"); err != nil {
		t.Fatal(err)
	}
	addresses, err := process.FreeAddresses(2)
	if err != nil {
		t.Fatal(err)
	}
	etcd, err := process.Start(process.Spec{Path: programs.Etcd, Args: etcdFlags(addresses[0], addresses[1]), Env: serverEnv, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Kill()

	for _, address := range addresses {
		url := "https://" + address.String()
		if err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return askVersion(ctx, url, dir, "etcd") == nil, nil
		}); err != nil {
			t.Fatalf("%s never answered: %v", url, err)
		}
		for _, certificate := range []string{"", "apiserver"} {
			if askVersion(t.Context(), url, dir, certificate) == nil {
				t.Errorf("%s answered certificate %q", url, certificate)
			}
		}
	}
}
