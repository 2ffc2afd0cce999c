// Release builds Dovetail's archives, image and chart package, and pushes the image. It needs no container daemon, and
// to build, no registry. It is a module of its own so that its dependencies are not Dovetail's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	root := flag.String("root", "../..", "the checkout")
	archs := flag.String("archs", "amd64,arm64", "the architectures to build, all for Linux")
	flag.Parse()
	if err := run(*root, strings.Split(*archs, ","), flag.Args()); err != nil {
		log.Fatalln("release:", err)
	}
}

func run(root string, archs, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := newRelease(root)
	if err != nil {
		return err
	}
	switch {
	case len(args) == 1 && args[0] == "build":
		if err := r.build(ctx, archs); err != nil {
			return err
		}
		fmt.Println("Built", r.version, "in", filepath.Clean(r.dist))
		return nil
	case len(args) == 2 && args[0] == "push":
		reference, err := r.push(ctx, args[1])
		if err == nil {
			fmt.Println("Pushed", reference)
		}
		return err
	default:
		return errors.New("want the arguments 'build' or 'push REPOSITORY'")
	}
}
