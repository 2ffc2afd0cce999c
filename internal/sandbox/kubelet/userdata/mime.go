package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

const (
	scriptType     = "text/x-shellscript"
	boothookType   = "text/cloud-boothook"
	nodeConfigType = "application/node.eks.aws"

	// maxInflated bounds what compressed user data may grow to.
	maxInflated = 4 << 20
)

// part is one document of user data.
type part struct {
	mediaType string
	body      []byte
}

// splitParts returns the documents of a MIME message. Anything else is a single
// document: a script if it starts as one, and otherwise of type bareType.
func splitParts(data []byte, bareType string) ([]part, error) {
	data, err := inflate(data)
	if err != nil {
		return nil, err
	}
	if message, err := mail.ReadMessage(bytes.NewReader(data)); err == nil && message.Header.Get("Content-Type") != "" {
		parts, err := readEntity(textproto.MIMEHeader(message.Header), message.Body)
		if err != nil {
			return nil, fmt.Errorf("parsing MIME: %w", err)
		}
		return parts, nil
	}
	if bytes.HasPrefix(data, []byte("#!")) {
		bareType = scriptType
	}
	return []part{{bareType, data}}, nil
}

func readEntity(header textproto.MIMEHeader, body io.Reader) ([]part, error) {
	if header.Get("Content-Type") == "" {
		return nil, nil
	}
	mediaType, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return readMultipart(multipart.NewReader(body, params["boundary"]))
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	content, err = inflate(content)
	return []part{{mediaType, content}}, err
}

func readMultipart(reader *multipart.Reader) ([]part, error) {
	var parts []part
	for {
		next, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		inner, err := readEntity(next.Header, next)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
}

func inflate(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, maxInflated))
	}
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return data, nil
}
