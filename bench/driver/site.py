"""The folder in which the programs run, with its files, a certificate and nginx's settings."""
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .catalogue import HELLO, KB, LINE, LINES_IN_FILE, MB, content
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
    listen 127.0.0.1:{port} backlog=65535 {ssl};
    location = / {{ return 200 "{hello}"; }}
    location ~ ^/users/([^/]+)/posts/([^/]+)$ {{
      default_type application/json;
      return 200 '{{"user":"$1","post":"$2","sort":"$arg_sort"}}';
    }}
    location ^~ /www/ {{ root .; }}
  }}
}}
"""


@contextmanager
def prepared_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="weft-everyday-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # Started as root, nginx serves as another user.
        (folder / "www").mkdir()
        (folder / "www/1k.bin").write_bytes(content(KB))
        (folder / "www/100k.bin").write_bytes(content(100 * KB))
        (folder / "www/1m.bin").write_bytes(content(MB))
        (folder / "lines.txt").write_bytes((LINE + b"\n") * LINES_IN_FILE)
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=127.0.0.1", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
                       cwd=folder, check=True, capture_output=True)
        yield folder


def find_nginx() -> Path:
    return Path(subprocess.check_output([ROOT / "tools/internal/nginx"], text=True).strip())


def nginx_command(nginx: Path, folder: Path, port: int, workers: int, secure: bool) -> list[object]:
    settings = folder / "nginx.conf"
    settings.write_text(NGINX_SETTINGS.format(
        workers=workers, port=port, ssl="ssl" * secure, hello=HELLO.decode(),
        connections=min(16_000, os.sysconf("SC_OPEN_MAX"))))
    return [nginx, "-p", folder, "-c", settings]
