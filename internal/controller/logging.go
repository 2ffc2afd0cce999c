package controller

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail/dovetail/internal/controller/options"
)

// startLogging sends the logs of this process and its libraries to the
// configured outputs, as JSON with Karpenter's keys. Files stay open until it exits.
func startLogging(o *options.Options, stdout, stderr io.Writer) (*slog.Logger, error) {
	outputs, err := openOutputs(o.LogOutputPaths, stdout, stderr)
	if err != nil {
		return nil, fmt.Errorf("--log-output-paths (LOG_OUTPUT_PATHS): %w", err)
	}
	complaints, err := openOutputs(o.LogErrorOutputPaths, stdout, stderr)
	if err != nil {
		return nil, fmt.Errorf("--log-error-output-paths (LOG_ERROR_OUTPUT_PATHS): %w", err)
	}
	handler := slog.NewJSONHandler(logWriter{outputs, io.MultiWriter(complaints...)}, &slog.HandlerOptions{
		Level: o.LogLevel,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.MessageKey {
				attr.Key = "message"
			}
			return attr
		},
	})
	log := slog.New(handler).With("logger", "controller")
	slog.SetDefault(log)
	ctrllog.SetLogger(logr.FromSlogHandler(handler).WithName("controller"))
	klog.SetLogger(logr.FromSlogHandler(handler).WithName("client-go"))
	return log, nil
}

func openOutputs(paths []string, stdout, stderr io.Writer) ([]io.Writer, error) {
	var outputs []io.Writer
	for _, path := range paths {
		switch path {
		case "stdout":
			outputs = append(outputs, stdout)
		case "stderr":
			outputs = append(outputs, stderr)
		default:
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, file)
		}
	}
	return outputs, nil
}

// logWriter goes on past an output that fails, so that a full disk does not silence stdout.
type logWriter struct {
	outputs    []io.Writer
	complaints io.Writer
}

func (w logWriter) Write(line []byte) (int, error) {
	for _, output := range w.outputs {
		if _, err := output.Write(line); err != nil {
			fmt.Fprintln(w.complaints, "dovetail: writing the log:", err)
		}
	}
	return len(line), nil
}
