// Dovetail is a Kubernetes node autoscaler for EC2.
package main

import (
	"os"

	"github.com/dovetail/dovetail/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
