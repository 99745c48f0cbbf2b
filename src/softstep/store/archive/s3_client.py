"""Which server holds a bucket, with which keys is it asked, and what do its errors mean?

The keys are found by boto3, so they come from wherever the AWS command line would take them.
"""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from botocore import exceptions as aws_errors
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.session import Session
from obstore import exceptions
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import S3Store

from softstep.model.errors import OutageError, UsageError

_KEYS_KEPT = timedelta(minutes=8)
"""Temporary keys that boto3 gives out may have only ten minutes left."""
_ENDPOINT = r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w./~%-]*)?"
_REFUSALS = {
    "RequestTimeTooSkewed": "the server says that this machine's clock is wrong; set it",
    "ExpiredToken": "the keys have expired; renew AWS_SESSION_TOKEN",
}
_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
}


def connect(place: str) -> S3Store:
    parts, keys = urlsplit(with_server(place)), _keys()
    config: dict[str, Any] = dict(parse_qsl(parts.query))
    return S3Store(
        parts.netloc,
        prefix=parts.path.strip("/") or None,
        client_options={"allow_http": config.get("endpoint", "").startswith("http:"), "timeout": "240s"},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
        credential_provider=keys,
        **config,
    )


def with_server(place: str) -> str:
    """With the endpoint and the region of the environment or the profile, so that other machines need not be told."""
    given = {
        name: os.environ[each] for name, names in _VARIABLES.items() for each in names[::-1] if os.environ.get(each)
    }
    parameters = {**_server_of_profile(), **given, **dict(parse_qsl(urlsplit(place).query))}
    if "endpoint" in parameters and not re.fullmatch(_ENDPOINT, parameters["endpoint"], re.ASCII):
        raise UsageError(
            "AWS_ENDPOINT_URL, endpoint_url or endpoint=: expected a URL such as https://s3.example:9000, with no keys"
        )
    return place.partition("?")[0] + (f"?{urlencode(parameters, safe=':/')}" if parameters else "")


def _server_of_profile() -> dict[str, str]:
    try:
        session = Session()
        profile = session.get_scoped_config()
        endpoint = ConfiguredEndpointProvider(session.full_config, profile, "s3", environ={}).provide()
        if session.get_config_variable("ignore_configured_endpoint_urls"):
            endpoint = None
    except aws_errors.ProfileNotFound as error:
        name, files = error.kwargs["profile"], map(session.get_config_variable, ("config_file", "credentials_file"))
        raise UsageError(f"there is no AWS profile named {name!r} in {' or '.join(files)}; check AWS_PROFILE") from None
    except aws_errors.BotoCoreError as error:
        raise UsageError(f"cannot use the AWS profile: {error}") from None
    return {name: value for name, value in {"endpoint": endpoint, "region": profile.get("region")}.items() if value}


def _keys() -> Boto3CredentialProvider:
    session = Session()
    try:
        if session.get_credentials() is None:
            raise PermissionError(
                errno.EACCES, "found no AWS credentials; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
            )
        provider = Boto3CredentialProvider(session, ttl=_KEYS_KEPT)
        provider()  # a role or a single sign-on is tried only now, and obstore would hide why it fails
    except (aws_errors.ConnectionError, aws_errors.HTTPClientError) as error:
        raise OutageError(f"cannot get AWS credentials: {error}") from None
    except (aws_errors.BotoCoreError, aws_errors.ClientError) as error:
        raise PermissionError(errno.EACCES, f"cannot get AWS credentials: {str(error).strip()}") from None
    return provider


@contextmanager
def failures(shown: str) -> Iterator[None]:
    """Turns obstore's errors into those of a `Storage`."""
    try:
        yield
    except (FileNotFoundError, exceptions.NotFoundError) as error:
        missing = "there is no such bucket" if "NoSuchBucket" in str(error) else "there is no such object"
        raise FileNotFoundError(errno.ENOENT, missing) from None
    except exceptions.BaseError as error:
        text = str(error)
        code, status = re.search(r"<Code>(\w+)", text), re.search(r"status code: (4\d\d)", text)
        denied = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
        if code and code[1] in _REFUSALS:
            raise PermissionError(errno.EACCES, _REFUSALS[code[1]]) from None
        if denied or (status and status[1] == "403"):
            raise PermissionError(
                errno.EACCES, "access denied; check AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
            ) from None
        if code and code[1] == "NoSuchBucket":
            raise FileNotFoundError(errno.ENOENT, "there is no such bucket") from None
        reason = code[1] if code else text.partition("\n")[0].rpartition(" - ")[2][:200]
        if status and status[1] not in ("408", "429") and reason not in ("RequestTimeout", "NoSuchUpload"):
            raise OSError(errno.EPROTO, reason) from None
        raise OutageError(f"cannot reach {shown}: {reason}. Check the server and the AWS_ variables") from None
