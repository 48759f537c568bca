"""SeaweedFS on loopback, with one bucket that the nodes reach only through infra/bucket-policy.json."""

import json
import secrets
from contextlib import suppress

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .processes import REPOSITORY, Machine, free_ports

BUCKET = "my-grbray-bucket"
_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


def _bucket_policy():
    """In SeaweedFS's dialect: a plain list of users for the roles, and listing granted by prefix."""
    policy = json.loads((REPOSITORY / "infra" / "bucket-policy.json").read_text())
    for statement in policy["Statement"]:
        statement["Principal"] = [arn.replace(":role/", ":user/") for arn in statement["Principal"]["AWS"]]
        if statement["Action"] == "s3:ListBucket":
            statement["Resource"] = [statement["Resource"], statement["Resource"] + "/*"]
    return json.dumps(policy)


class S3Server:
    def __init__(self, binary, folder):
        self._binary, self.machine = binary, Machine(folder, {})
        self._ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
        self.port = self._ports["s3.port"]
        self.keys = {
            name: (secrets.token_hex(10), secrets.token_hex(20))
            for name in ("owner", "grbray-head", "grbray-worker")
        }
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": key, "secretKey": secret}],
                "actions": ["Admin"] if name == "owner" else [],
            }
            for name, (key, secret) in self.keys.items()
        ]
        (folder / "users.json").write_text(json.dumps({"identities": identities}))
        self._owner = self.client("owner")

    def variables(self, user):
        key, secret = self.keys[user]
        return {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
        }

    def client(self, user):
        key, secret, region, endpoint = self.variables(user).values()
        return botocore.session.get_session().create_client(
            "s3",
            region,
            endpoint_url=endpoint,
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def start(self):
        folder = self.machine.folder
        options = {
            **self._ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "s3.port.iceberg": 0,
            "s3.config": folder / "users.json",
            "s3.localSocket": folder / "s3.sock",
            "filer.localSocket": folder / "filer.sock",
        }
        server = self.machine.start(self._binary, "server", "-s3", *(f"-{k}={v}" for k, v in options.items()))
        server.until(self._takes_objects, "the S3 server to start")

    def _takes_objects(self):
        with suppress(BotoCoreError, ClientError):
            if not self._owner.list_buckets()["Buckets"]:
                self._owner.create_bucket(Bucket=BUCKET)
                self._owner.put_bucket_policy(Bucket=BUCKET, Policy=_bucket_policy())
            return self.client("grbray-worker").put_object(Bucket=BUCKET, Key="ready", Body=b"ready")

    def stop(self):
        self.machine.switch_off()

    def folder(self, name):
        return Folder(self._owner, name)


class Folder:
    """A prefix in the bucket, as its owner sees it."""

    def __init__(self, client, name):
        self._client, self._name = client, name

    def __str__(self):
        return f"s3://{BUCKET}/{self._name}"

    def __truediv__(self, name):
        return Folder(self._client, f"{self._name}/{name}")

    def files(self, start=""):
        """The checksum and time of writing of each file whose name begins with `start`."""
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=f"{self._name}/{start}"
        )
        return {
            entry["Key"].removeprefix(f"{self._name}/"): (entry["ETag"], entry["LastModified"])
            for page in pages
            for entry in page.get("Contents", [])
        }

    def checksums(self, start=""):
        return {name: checksum for name, (checksum, _) in self.files(start).items()}

    def read(self, name):
        return self._client.get_object(Bucket=BUCKET, Key=f"{self._name}/{name}")["Body"].read()

    def record(self, name):
        return json.loads(self.read(name))

    def table(self, name):
        from astropy.table import Table

        return Table.read(self.read(name).decode().splitlines(), format="ascii.ecsv")

    @property
    def is_complete(self):
        return self.record("_manifest.json")["complete"]
