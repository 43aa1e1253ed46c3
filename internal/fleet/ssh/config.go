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
	includeLine = regexp.MustCompile(`(?im)^[ \t]*include[ \t=]+([^#\r\n]*)`)
	includeWord = regexp.MustCompile(`(?:"[^"]*"|\S)+`)
)

// maxIncludeDepth is OpenSSH's own limit.
const maxIncludeDepth = 16

// includeKey takes the place of Include, whose files the parser would read without our help. Its value is a number.
const includeKey = "InferbenchInclude"

// A config is an SSH config file, with the files of each of its Include lines.
type config struct {
	hosts    []*ssh_config.Host
	includes [][]*config
}

// readConfig reads the file that was named, or else ~/.ssh/config if there is one.
func readConfig(named string) (*config, error) {
	c, err := parseConfig(cmp.Or(named, Path("", "~/.ssh/config")), 0)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return new(config), nil
	}
	return c, err
}

func parseConfig(path string, depth int) (*config, error) {
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("%s: the SSH config's Include lines go round in a circle", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the SSH config: %w", err)
	}
	c := new(config)
	var includeErr error
	text := matchLine.ReplaceAllStringFunc(string(data), matchAsHost)
	text = includeLine.ReplaceAllStringFunc(text, func(line string) string {
		files, err := readIncluded(includeLine.FindStringSubmatch(line)[1], depth+1)
		includeErr = cmp.Or(includeErr, err)
		c.includes = append(c.includes, files)
		return fmt.Sprint(includeKey, " ", len(c.includes)-1, " ")
	})
	if includeErr != nil {
		return nil, includeErr
	}
	parsed, err := ssh_config.DecodeBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; ssh.config can name a simpler file", path, err)
	}
	c.hosts = parsed.Hosts
	return c, nil
}

// readIncluded reads the files that an Include line names. As in OpenSSH, a name may match none.
func readIncluded(patterns string, depth int) ([]*config, error) {
	var files []*config
	for _, pattern := range includeWord.FindAllString(patterns, -1) {
		pattern = Path(Path("", "~/.ssh"), strings.ReplaceAll(pattern, `"`, ""))
		paths, _ := filepath.Glob(pattern) // a bad pattern matches none
		for _, path := range paths {
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				continue
			}
			file, err := parseConfig(path, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// values returns all that the file gives a key for that host, in order.
func (c *config) values(alias, key string) []string {
	var values []string
	for _, host := range c.hosts {
		if !host.Matches(alias) {
			continue
		}
		for _, node := range host.Nodes {
			line, ok := node.(*ssh_config.KV)
			if ok && strings.EqualFold(line.Key, key) {
				values = append(values, line.Value)
			}
			if ok && line.Key == includeKey {
				number, _ := strconv.Atoi(strings.TrimSpace(line.Value)) // we wrote it
				for _, file := range c.includes[number] {
					values = append(values, file.values(alias, key)...)
				}
			}
		}
	}
	return values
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

// settings are what an SSH config says of one host.
type settings struct {
	config *config
	alias  string
}

func (s settings) get(key string) string {
	return cmp.Or(s.getAll(key)...)
}

func (s settings) getAll(key string) []string { return s.config.values(s.alias, key) }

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
