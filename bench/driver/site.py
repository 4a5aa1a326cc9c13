"""The folder in which the programs run, with its files, a certificate and nginx's settings."""
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .catalogue import HELLO, KB, LINE, LINES_IN_FILE, MB, RECORDS, content
from .programs import ROOT

NGINX_SETTINGS = """
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr crit;
events {{ worker_connections {connections}; }}
http {{
  access_log off;
  sendfile on;
  tcp_nopush on;
  keepalive_requests 1000000000;
  default_type text/plain;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  ssl_certificate cert.pem;
  ssl_certificate_key key.pem;
  ssl_protocols TLSv1.2 TLSv1.3;
  server {{
    listen 127.0.0.1:{port} backlog=65535 {flags};
    location = / {{ return 200 "{hello}"; }}
    location ~ ^/users/([^/]+)/posts/([^/]+)$ {{
      default_type application/json;
      return 200 '{{"user":"$1","post":"$2","sort":"$arg_sort"}}';
    }}
    location ^~ /www/ {{ root .; }}
    location ^~ /gzip/ {{ alias www/; gzip on; gzip_types *; gzip_comp_level 4; }}
  }}
}}
"""

# It has no directive for a fixed answer, so that is a file, which it keeps open.
H2O_SETTINGS = """
num-threads: {workers}
max-connections: 16000
error-log: h2o.log
listen: {{host: 127.0.0.1, port: {port}{tls}}}
hosts:
  default:
    paths:
      /: {{file.file: hello.txt}}
      /www: {{file.dir: www}}
"""
H2O_TLS = ", ssl: {certificate-file: cert.pem, key-file: key.pem, ocsp-update-interval: 0}"


@contextmanager
def prepared_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="weft-everyday-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # Started as root, nginx serves as another user.
        (folder / "www").mkdir()
        (folder / "www/1k.bin").write_bytes(content(KB))
        (folder / "www/100k.bin").write_bytes(content(100 * KB))
        (folder / "www/1m.bin").write_bytes(content(MB))
        (folder / "www/records.json").write_bytes(RECORDS)
        (folder / "hello.txt").write_bytes(HELLO)
        (folder / "lines.txt").write_bytes((LINE + b"\n") * LINES_IN_FILE)
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=127.0.0.1", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
                       cwd=folder, check=True, capture_output=True)
        yield folder


def find_server(name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "tools/internal/server", name], text=True).strip())


def nginx_command(folder: Path, port: int, workers: int, server: str) -> list[object]:
    settings = folder / "nginx.conf"
    flags = "ssl " * server.startswith("https") + "http2" * server.endswith("2")
    settings.write_text(NGINX_SETTINGS.format(
        workers=workers, port=port, flags=flags, hello=HELLO.decode(),
        connections=min(16_000, os.sysconf("SC_OPEN_MAX"))))
    return [find_server("nginx"), "-p", folder, "-c", settings]


def h2o_command(folder: Path, port: int, workers: int, server: str) -> list[object]:
    settings = folder / "h2o.conf"
    settings.write_text(H2O_SETTINGS.format(
        workers=workers, port=port, tls=H2O_TLS * server.startswith("https")))
    return [find_server("h2o"), "-c", settings]
