"""Debian's OpenLDAP server as a real process, with its data in a temporary directory."""

import base64
import os
import shutil
import signal
import socket
import subprocess
from collections import defaultdict

from .waiting import PATIENCE

PORTS = {"ldap": 21389, "ldaps": 21636}
BASE = "dc=example,dc=org"
CONTEXT = f"cn=jms,cn=env,cn=comp,{BASE}"
ADMIN = f"cn=admin,{BASE}"
# The root of another database: limits and access rules apply to it, and it outlives a wipe.
ACCOUNT = "cn=apus,o=accounts"
PASSWORD = "correct-horse"


class Slapd:
    def __init__(self, network, schemas=("core", "java"), access="write", settings=""):
        """`settings` are lines of slapd.conf for the database."""
        self.host = network._claim_host()
        self.directory = network._new_directory("slapd")
        self.url = self.url_for("ldap")
        self.schemas = schemas
        self.process = None
        self._spawn = network.spawn
        self._access = access
        self._settings = settings
        self._schemes = ["ldap"]
        self._tls = ""

    def url_for(self, scheme):
        return f"{scheme}://{self.host}:{PORTS[scheme]}"

    def replication(self, **keys):
        """An entry of `jndi.replications` for this directory."""
        keys = {key.replace("_", "-"): value for key, value in keys.items()}
        return {"enabled": True, "url": f"{self.url}/{BASE}", "bind-dn": ACCOUNT, "password": PASSWORD, **keys}

    def certify(self, name):
        """Makes a self-signed certificate for its address, and returns the files of it and its key."""
        certificate, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        extensions = f"-addext subjectAltName=IP:{self.host} -addext basicConstraints=critical,CA:FALSE"
        _run([*f"{request} -subj /CN={name} {extensions}".split(), "-out", certificate, "-keyout", key])
        return certificate, key

    def serve_tls(self):
        """From the next start on. Returns the certificate to trust."""
        certificate, key = self.certify("server")
        self._tls = f'TLSCertificateFile "{certificate}"\nTLSCertificateKeyFile "{key}"'
        self._schemes.append("ldaps")
        return certificate

    def start(self, log="none"):
        for database in ["data", "accounts"]:
            (self.directory / database).mkdir(exist_ok=True)
        lines = [
            *(f"include /etc/ldap/schema/{schema}.schema" for schema in self.schemas),
            "modulepath /usr/lib/ldap\nmoduleload back_mdb",
            self._tls,
            f'access to * by dn.exact="{ACCOUNT}" {self._access} by * read',
            f'database ldif\nsuffix o=accounts\ndirectory "{self.directory}/accounts"',
            f"rootdn {ACCOUNT}\nrootpw {PASSWORD}",
            f'database mdb\nsuffix {BASE}\ndirectory "{self.directory}/data"\nmaxsize 268435456\ndbnosync',
            f"rootdn {ADMIN}\nrootpw {PASSWORD}",
            self._settings,
        ]
        config = self.directory / "slapd.conf"
        config.write_text("\n".join(lines) + "\n")
        binary = shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert binary, "slapd is missing; run tests/install-tools ldap"
        urls = " ".join(map(self.url_for, self._schemes))
        self.process = self._spawn("slapd", [binary, "-f", config, "-h", urls, "-d", log])
        self.process.wait_until(self._is_listening, "slapd listens")
        return self

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, PORTS["ldap"])) == 0

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait() == 0
        return self

    def wipe(self):
        shutil.rmtree(self.directory / "data")
        return self

    def tool(self, name, *arguments, ldif="", statuses=(0,)):
        return _run([name, "-x", "-H", self.url, "-D", ADMIN, "-w", PASSWORD, *arguments], ldif, statuses)

    def add(self, dn, *lines):
        self.tool("ldapadd", "-M", ldif="\n".join([f"dn: {dn}", *lines, ""]))

    def entries(self, context=CONTEXT):
        """The entries directly below `context` by their `cn`, each with the values of its attributes."""
        search = ["-LLL", "-o", "ldif-wrap=no", "-s", "one", "-b", context, "(cn=*)", "*", "entryCSN"]
        no_such_object = 32
        entries = {}
        for record in filter(None, self.tool("ldapsearch", *search, statuses=(0, no_such_object)).split("\n\n")):
            entry = defaultdict(list)
            for line in record.splitlines():
                attribute, value = line.split(": ", 1)
                is_encoded = attribute.endswith(":")
                entry[attribute.rstrip(":")].append(base64.b64decode(value).decode() if is_encoded else value)
            entries[entry["cn"][0]] = dict(entry)
        return entries

    def addresses(self, context=CONTEXT):
        """What each reference leads to."""
        references = ((name, entry.get("javaReferenceAddress")) for name, entry in self.entries(context).items())
        return {name: address[0].split(address[0][0], 3)[3] for name, address in references if address}


def _run(command, text="", statuses=(0,)):
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert result.returncode in statuses, f"{command[0]}: {result.stderr}"
    return result.stdout
