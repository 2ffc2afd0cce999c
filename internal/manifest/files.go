package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	stdinPath = "-"
	stdinName = "standard input"
)

var errTooLarge = fmt.Errorf("the input is past the limit of %d GiB", MaxInputBytes>>30)

// file is one input, as UTF-8.
type file struct {
	name string
	text []byte
}

func readFiles(paths []string, stdin io.Reader) ([]file, error) {
	var files []file
	seen := map[string]bool{}
	room := int64(MaxInputBytes)
	for _, path := range paths {
		names, err := expand(path)
		if err != nil {
			return nil, fileError(path, err)
		}
		for _, name := range names {
			if seen[filepath.Clean(name)] {
				continue
			}
			seen[filepath.Clean(name)] = true

			next := file{name: name}
			if name == stdinPath {
				next.name = stdinName
				next.text, err = readText(stdin, 0, room)
			} else {
				next.text, err = readFile(name, room)
			}
			if err != nil {
				return nil, fileError(next.name, err)
			}
			room -= int64(len(next.text))
			files = append(files, next)
		}
	}
	return files, nil
}

func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{Source: Source{File: name}, Cause: err.Error()}
}

// expand lists the manifests in a folder, in order of name and leaving out what
// is hidden. Any other path stands for itself, whatever its extension.
func expand(path string) ([]string, error) {
	if path == stdinPath {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var names []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return errors.New(err.Error()) // Flattened, so that fileError keeps the inner path.
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = errors.New("the folder has no .yaml, .yml or .json file")
	}
	return names, err
}

func readFile(name string, room int64) ([]byte, error) {
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > room {
		return nil, errTooLarge
	}
	return readText(source, info.Size(), room)
}

// readText reads UTF-8, or UTF-16 after a byte-order mark, as kubectl does.
func readText(source io.Reader, expected, room int64) ([]byte, error) {
	text := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	decoded := transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	size, err := text.ReadFrom(io.LimitReader(decoded, room+1))
	if size > room {
		return nil, errTooLarge
	}
	return text.Bytes(), err
}
