package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// Reads a body, in one piece if its size is known.
func wholeBody(body io.Reader, size int64) ([]byte, error) {
	if size < 0 || size > 8<<20 {
		return io.ReadAll(body)
	}
	content := make([]byte, size)
	_, err := io.ReadFull(body, content)
	return content, err
}

func serveSite(listener net.Listener) {
	hello, piece := []byte("Hello, World!"), bytes.Repeat([]byte("x"), 1024)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Write(hello)
	})
	routes.HandleFunc("GET /users/{user}/posts/{post}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"user":"`+r.PathValue("user")+`","post":"`+r.PathValue("post")+
			`","sort":"`+r.URL.Query().Get("sort")+`"}`)
	})
	routes.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		if content, err := wholeBody(r.Body, r.ContentLength); err == nil {
			w.Header().Set("Content-Type", "text/plain")
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			w.Write(content)
		}
	})
	routes.HandleFunc("GET /stream", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		for range 16 {
			w.Write(piece)
		}
	})
	routes.HandleFunc("GET /wait", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Millisecond)
		w.Header().Set("Content-Type", "text/plain")
		w.Write(hello)
	})
	routes.HandleFunc("GET /compute", func(w http.ResponseWriter, _ *http.Request) {
		for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
		}
		io.WriteString(w, "done")
	})
	routes.Handle("GET /www/", http.StripPrefix("/www", http.FileServer(http.Dir("www"))))
	server := http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}
	check(server.Serve(listener))
}

func serveEcho(listener net.Listener) {
	for {
		peer := must(listener.Accept())
		go func() {
			defer peer.Close()
			buffer := make([]byte, 1024)
			for {
				size, err := peer.Read(buffer)
				if err != nil {
					return
				}
				peer.Write(buffer[:size])
			}
		}()
	}
}

var servers = map[string]func(net.Listener){
	"http":          serveSite,
	"http_crowd":    serveSite,
	"https":         func(listener net.Listener) { serveSite(tls.NewListener(listener, tlsConfig())) },
	"echo_readable": serveEcho,
}

func fetch(path string, atOnce, count int) int {
	url := "http://127.0.0.1:" + os.Getenv("PORT") + path
	web := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return sumOf(atOnce, func() (size int) {
		for range count / atOnce {
			page := must(web.Get(url))
			size += len(must(wholeBody(page.Body, page.ContentLength)))
			page.Body.Close()
		}
		return
	})
}

var httpCases = cases{
	"http_client/one":   func(count int) int { return fetch("/", 1, count) },
	"http_client/fifty": func(count int) int { return fetch("/", 50, count) },
	"http_client/1m":    func(count int) int { return fetch("/www/1m.bin", 1, count) },
}
