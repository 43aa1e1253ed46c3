package fleet

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
)

// findBinary returns our program for a platform: one that the user named, this one, or one beside it.
func findBinary(platform string, named []string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	beside := filepath.Join(filepath.Dir(self), "inferbench-"+strings.ReplaceAll(platform, "/", "-"))
	for _, path := range named {
		found, err := platformOf(path)
		if err != nil || found == platform {
			return path, err
		}
	}
	if platform == runtime.GOOS+"/"+runtime.GOARCH {
		return self, nil
	}
	if found, _ := platformOf(beside); found == platform {
		return beside, nil
	}
	system, architecture, _ := strings.Cut(platform, "/")
	return "", fmt.Errorf("it needs an inferbench for %s\nName one with --remote-binary, or build it: "+
		"GOOS=%s GOARCH=%s CGO_ENABLED=0 go build -o %s ./cmd/inferbench", platform, system, architecture, beside)
}

// platformOf returns a binary's platform. It fails for another program, or another version of this one.
func platformOf(path string) (string, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "", err
	}
	// Both ends must agree on every plan key and result field.
	ours, ok := debug.ReadBuildInfo()
	if ok && (info.Main.Path != ours.Main.Path || info.Main.Version != ours.Main.Version) {
		return "", fmt.Errorf("%s is %s %s, and this is inferbench %s",
			path, info.Main.Path, info.Main.Version, ours.Main.Version)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}
