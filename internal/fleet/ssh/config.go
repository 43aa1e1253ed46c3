package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kevinburke/ssh_config"
)

var (
	matchLine   = regexp.MustCompile(`(?im)^[ \t]*match[ \t=]+.*$`)
	plainMatch  = regexp.MustCompile(`(?i)^\s*match[\s=]+(?:all|(?:original)?host\s+"?([^\s"]+)"?)\s*(?:#.*)?$`)
	includeLine = regexp.MustCompile(`(?im)^([ \t]*include)[ \t=]+([^#\r\n]*)`)
)

// readConfig reads the file that was named, or else ~/.ssh/config if there is one.
func readConfig(named string) (*ssh_config.Config, error) {
	path := cmp.Or(named, Path("", "~/.ssh/config"))
	data, err := os.ReadFile(path)
	absent := named == "" && errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return nil, fmt.Errorf("read the SSH config: %w", err)
	}
	text := matchLine.ReplaceAllStringFunc(string(data), matchAsHost)
	text = includeLine.ReplaceAllStringFunc(text, absoluteInclude)
	config, err := ssh_config.DecodeBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; ssh.config can name a simpler file", path, err)
	}
	return config, nil
}

// matchAsHost rewrites a Match line as a Host line, since the parser refuses a whole file for one Match
// that it cannot judge. A block whose condition is more than a host's name is made to match nothing.
func matchAsHost(line string) string {
	m := plainMatch.FindStringSubmatch(line)
	if m == nil {
		return "Host !*"
	}
	return "Host " + strings.ReplaceAll(cmp.Or(m[1], "*"), ",", " ")
}

// absoluteInclude gives an Include line absolute paths.
// The parser would look in the account's home, which need not be $HOME.
func absoluteInclude(line string) string {
	m := includeLine.FindStringSubmatch(line)
	words := []string{m[1]}
	for name := range strings.FieldsSeq(m[2]) {
		words = append(words, Path(Path("", "~/.ssh"), strings.Trim(name, `"`)))
	}
	return strings.Join(words, " ")
}

// settings are what an SSH config says of one host.
type settings struct {
	config *ssh_config.Config
	alias  string
}

func (s settings) get(key string) string {
	value, _ := s.config.Get(s.alias, key) // it fails only on nodes that the parser does not make
	return value
}

func (s settings) getAll(key string) []string {
	values, _ := s.config.GetAll(s.alias, key)
	return values
}

// seconds reads a time, and returns the fallback unless that is a positive number.
func (s settings) seconds(key string, fallback time.Duration) time.Duration {
	n, _ := strconv.Atoi(s.get(key))
	if n <= 0 {
		return fallback
	}
	return time.Duration(n) * time.Second
}

// Path finds a file that is named relative to dir, or to the home folder with ~/.
func Path(dir, name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		home, _ := os.UserHomeDir() // without one, the file is reported missing
		return filepath.Join(home, rest)
	}
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
