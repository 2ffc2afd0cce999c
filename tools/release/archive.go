package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// member is a file, a symbolic link, or a folder if its name ends in a slash.
// It has no owner and no time, so that a release can be reproduced.
type member struct {
	name, link string
	mode       int64
	content    []byte
}

func readFiles(dir string, names ...string) ([]member, error) {
	var members []member
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		members = append(members, member{name: name, mode: 0o644, content: content})
	}
	return members, nil
}

func readFolder(dir string) ([]member, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return readFiles(dir, names...)
}

func under(folder string, members []member) []member {
	moved := slices.Clone(members)
	for i := range moved {
		moved[i].name = path.Join(folder, moved[i].name)
	}
	return moved
}

func writeTar(w io.Writer, members []member) error {
	archive := tar.NewWriter(w)
	for _, m := range members {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: m.name, Linkname: m.link, Mode: m.mode, Size: int64(len(m.content))}
		if m.link != "" {
			header.Typeflag = tar.TypeSymlink
		} else if strings.HasSuffix(m.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(m.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func tarGzip(members []member) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	err := errors.Join(writeTar(zipped, members), zipped.Close())
	return archive.Bytes(), err
}
