package torchtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	ts "github.com/inferbench/inferbench/internal/torchserve"
)

const maxRequest = 6553500

type server struct {
	Options
	folder    string
	store     string
	log       io.Writer
	path      func(string) string
	modelAPI  bool
	queueSize int
	keys      struct{ management, inference string }

	mu     sync.Mutex
	models map[string]*model // by "models/name" or "workflows/name"
}

// A Server is a mock that already runs, with token auth.
type Server struct {
	URL, ManagementURL, KeyFile, Log string
	// Folder is for Calls.
	Folder string
}

// Serve runs one in this process until the test ends, with these models registered.
func Serve(t testing.TB, o Options, models ...string) Server {
	t.Helper()
	folder := t.TempDir()
	log, err := os.Create(filepath.Join(folder, "ts.log"))
	if err != nil {
		t.Fatal(err)
	}
	s := &server{Options: o, folder: folder, log: log, modelAPI: !o.NoModelAPI, path: command{}.path}
	keyFile := filepath.Join(folder, "key_file.json")
	if err := s.writeKeys(keyFile); err != nil {
		t.Fatal(err)
	}
	for _, name := range models {
		s.add("models/"+name, &model{name: name, workers: 1, batchSize: 1})
	}
	inference := httptest.NewServer(s.inference())
	management := httptest.NewServer(s.management())
	t.Cleanup(func() {
		for key := range s.models {
			s.remove(key)
		}
		for _, port := range []*httptest.Server{inference, management} {
			port.CloseClientConnections()
			port.Close()
		}
		log.Close()
	})
	return Server{URL: inference.URL, ManagementURL: management.URL, KeyFile: keyFile, Log: log.Name(), Folder: folder}
}

func (s *server) writeKeys(path string) error {
	s.keys.management, s.keys.inference = rand.Text()[:8], rand.Text()[:8]
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	return os.WriteFile(path, fmt.Appendf(nil,
		`{"management":{"key":%q,"expiration time":%q},`+
			`"inference":{"key":%q,"expiration time":%[2]q},"API":{"key":%[4]q}}`,
		s.keys.management, expiry, s.keys.inference, rand.Text()[:8]), 0o600)
}

func succeed(w http.ResponseWriter, format string, args ...any) {
	_ = json.NewEncoder(w).Encode(map[string]string{"status": fmt.Sprintf(format, args...)}) // the client may have gone
}

func fail(w http.ResponseWriter, code int, kind, message string) {
	w.Header().Set("Connection", "close")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]any{"code": code, "type": kind + "Exception", "message": message})
}

// wrap adds what the two APIs have in common: the 404 page, the headers and the check of the token.
func (s *server) wrap(key string, mux *http.ServeMux) http.Handler {
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, http.StatusNotFound, "ResourceNotFound",
			"Requested resource is not found, please refer to API document.")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Request-Id", rand.Text())
		w.Header().Set("Connection", "keep-alive")
		switch {
		case s.Silent:
			<-r.Context().Done()
		case key != "" && r.Header.Get("Authorization") != "Bearer "+key:
			fail(w, http.StatusBadRequest, "InvalidKey",
				"Token Authorization failed. Token either incorrect, expired, or not provided correctly")
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *server) inference() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) { succeed(w, "Healthy") })
	for pattern, kind := range map[string]string{
		"/predictions/{name}": "models", "/predictions/{name}/1.0": "models", "/explanations/{name}": "models",
		"/v1/models/{name}": "models", "/wfpredict/{name}": "workflows",
	} {
		mux.HandleFunc("POST "+pattern, func(w http.ResponseWriter, r *http.Request) {
			name, _, _ := strings.Cut(r.PathValue("name"), ":")
			if size, _ := io.Copy(io.Discard, r.Body); size > maxRequest {
				fail(w, http.StatusRequestEntityTooLarge, "RequestTooLarge", "Request is too large")
				return
			}
			if m := s.find(w, kind, name); m != nil {
				m.predict(w)
			}
		})
	}
	return s.wrap(s.keys.inference, mux)
}

func (s *server) management() http.Handler {
	mux := http.NewServeMux()
	for kind, title := range map[string]string{"models": "Model", "workflows": "Workflow"} {
		change := func(pattern string, do http.HandlerFunc) {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				note(s.folder, r.Method+" "+r.URL.RequestURI())
				if !s.modelAPI {
					fail(w, http.StatusMethodNotAllowed, "MethodNotAllowed",
						"Requested method is not allowed, please refer to API document.")
					return
				}
				do(w, r)
			})
		}
		change("POST /"+kind, func(w http.ResponseWriter, r *http.Request) { s.register(w, kind, r.URL.Query()) })
		change("DELETE /"+kind+"/{name}", func(w http.ResponseWriter, r *http.Request) {
			name := r.PathValue("name")
			if s.find(w, kind, name) != nil {
				s.remove(kind + "/" + name)
				succeed(w, "%s %q unregistered", title, name)
			}
		})
		mux.HandleFunc("GET /"+kind+"/{name}", func(w http.ResponseWriter, r *http.Request) {
			if m := s.find(w, kind, r.PathValue("name")); m != nil {
				_ = json.NewEncoder(w).Encode([]map[string]any{{
					"modelName": m.name, "modelVersion": "1.0", "minWorkers": m.workers, "maxWorkers": m.workers,
					"batchSize": m.batchSize, "maxBatchDelay": m.delay.Milliseconds(),
					"workers": slices.Repeat([]map[string]string{{"status": "READY"}}, m.workers),
				}})
			}
		})
	}
	mux.HandleFunc("PUT /models/{name}", s.scale)
	mux.HandleFunc("GET /models", func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		listed := []map[string]string{}
		for _, m := range s.models {
			listed = append(listed, map[string]string{"modelName": m.name})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"models": listed})
	})
	return s.wrap(s.keys.management, mux)
}

func (s *server) scale(w http.ResponseWriter, r *http.Request) {
	note(s.folder, r.Method+" "+r.URL.RequestURI())
	m := s.find(w, "models", r.PathValue("name"))
	if m == nil {
		return
	}
	workers, _ := strconv.Atoi(r.URL.Query().Get("min_worker"))
	if !s.Unscalable {
		s.remove("models/" + m.name)
		s.add("models/"+m.name, &model{name: m.name, workers: workers, batchSize: m.batchSize, delay: m.delay})
	}
	succeed(w, "Workers scaled to %d for model: %s", workers, m.name)
}

func (s *server) register(w http.ResponseWriter, kind string, query url.Values) {
	number := func(name string, otherwise int) int {
		if n, err := strconv.Atoi(query.Get(name)); err == nil {
			return n
		}
		return otherwise
	}
	name := query.Get("model_name") + query.Get("workflow_name")
	archive := query.Get("url")
	m := &model{
		name:      name,
		workers:   cmp.Or(s.Archive.MinWorkers, number("initial_workers", 0)),
		batchSize: number("batch_size", cmp.Or(s.Archive.BatchSize, 1)),
		delay:     time.Duration(number("max_batch_delay", cmp.Or(s.Archive.MaxBatchDelay, 100))) * time.Millisecond,
	}
	if kind == "workflows" {
		m = &model{name: name + "__node", workers: 1, batchSize: 1}
	}
	switch {
	case archive == "":
		fail(w, http.StatusBadRequest, "BadRequest", "Parameter url is required.")
	case s.Refuse != "" && strings.Contains(archive, s.Refuse):
		fail(w, http.StatusBadRequest, "DownloadArchive", Refusal+" from: "+archive)
	case kind == "workflows" && s.NoWorkflows:
		fail(w, http.StatusBadRequest, "BadRequest", "Registering new workflows is disabled.")
	case kind == "workflows" && s.missingNode(archive) != "":
		fail(w, http.StatusInternalServerError, "Workflow", "Model not found at: "+s.missingNode(archive))
	case !s.has(archive):
		fail(w, http.StatusNotFound, "ModelNotFound", "Model not found at: "+archive)
	case !s.add(kind+"/"+name, m):
		fail(w, http.StatusConflict, "ConflictStatus", "Model version 1.0 is already registered for model "+name)
	case s.FailLoad:
		fail(w, http.StatusInternalServerError, "InternalServer", "Failed to start workers for model "+name)
	case kind == "workflows":
		succeed(w, "Workflow %s has been registered and scaled successfully.", name)
	default:
		succeed(w, "Model %q Version: 1.0 registered with %d initial workers", name, m.workers)
	}
}

// has reports whether an archive exists. It checks a file: URL, and takes any other on trust without fetching it.
func (s *server) has(archive string) bool {
	u, err := url.Parse(archive)
	if err == nil && u.Scheme == "file" {
		_, err = os.Stat(s.path(u.Path))
	}
	return err == nil
}

// missingNode returns a file that a workflow names, and that is not in the store.
func (s *server) missingNode(archive string) string {
	for _, name := range ts.NodeFiles(s.path(strings.TrimPrefix(archive, "file://"))) {
		if _, err := os.Stat(s.path(filepath.Join(s.store, name))); err != nil {
			return name
		}
	}
	return ""
}

func (s *server) add(key string, m *model) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.models[key] != nil {
		return false
	}
	if s.models == nil {
		s.models = map[string]*model{}
	}
	s.models[key] = m
	m.start(s.Options, s.log, cmp.Or(s.queueSize, 100))
	return true
}

func (s *server) remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.models[key]; m != nil {
		close(m.gone)
		delete(s.models, key)
	}
}

// find returns a registered model. If there is none, it answers 404 and returns nil.
func (s *server) find(w http.ResponseWriter, kind, name string) *model {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.models[kind+"/"+name]; m != nil {
		return m
	}
	if kind == "workflows" {
		fail(w, http.StatusNotFound, "WorkflowNotFound", "Workflow not found: "+name)
	} else {
		fail(w, http.StatusNotFound, "ModelNotFound", "Model not found: "+name)
	}
	return nil
}
