"""From a store's location to a file system."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from pyarrow import fs

from study.errors import InputError

_S3_OPTIONS = ("endpoint_override", "region", "scheme", "force_virtual_addressing")
_LOOPBACK = re.compile(r"(\w+://)?(localhost|127(\.\d+){3}|\[::1\])(?![\w.-])")
# The waits between them double from about a second. pyarrow's default is three attempts.
S3_ATTEMPTS = 7


def complete(location: str | os.PathLike[str]) -> str:
    """A location that means the same in another folder, and on a node with another environment."""
    text = os.fspath(location)
    if "://" not in text:
        return str(Path(text).expanduser().absolute())
    url = urlsplit(text)
    if url.scheme != "s3" or not url.netloc or "@" in url.netloc:
        raise InputError(
            "a store is a folder or s3://BUCKET/PREFIX. "
            "Credentials go in the environment, as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    from_environment = {
        "endpoint_override": os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL"),
        "region": os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION"),
    }
    options = {name: value for name, value in from_environment.items() if value}
    options |= {name: value for name, value in parse_qsl(url.query) if name in _S3_OPTIONS}
    return url._replace(path=url.path.rstrip("/"), query=urlencode(options, safe=":/")).geturl()


def open_location(location: str) -> tuple[fs.FileSystem, str]:
    if not location.startswith("s3://"):
        return fs.LocalFileSystem(), location
    url = urlsplit(location)
    options: dict[str, Any] = dict(parse_qsl(url.query))
    if given := options.get("force_virtual_addressing"):
        options["force_virtual_addressing"] = given.lower() in ("true", "1")
    if endpoint := options.get("endpoint_override"):
        # The metadata address gives an instance's credentials, which only a remote server takes.
        if _LOOPBACK.match(endpoint) or os.getenv("AWS_ACCESS_KEY_ID"):
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        options.setdefault("region", "us-east-1")
    elif "region" not in options:
        options["region"] = fs.resolve_s3_region(url.netloc)
    system = fs.S3FileSystem(
        allow_delayed_open=True,
        connect_timeout=5,
        request_timeout=60,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=S3_ATTEMPTS),
        **options,
    )
    return system, url.netloc + url.path
