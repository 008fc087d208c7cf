"""A company's own certificate authority, run with openssl."""

import subprocess

from .waiting import PATIENCE

SETTINGS = """\
[ca]
default_ca = own
[own]
database = index.txt
new_certs_dir = .
certificate = ca.pem
private_key = ca.key
rand_serial = yes
unique_subject = no
copy_extensions = copy
default_md = sha256
default_crl_days = 2
crlnumber = crlnumber
policy = any
[any]
commonName = supplied
"""
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
STORE_PASSWORD = "changeit"


class Authority:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self.pem, self.crl = directory / "ca.pem", directory / "crl.pem"
        (directory / "ca.cnf").write_text(SETTINGS)
        (directory / "index.txt").touch()
        (directory / "crlnumber").write_text("01\n")
        self._openssl(
            "req", "-x509", *NEW_KEY, "-days", "400", "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"
        )
        self._ca("-gencrl", "-out", self.crl)

    def issue(self, name, host=None, days=100):
        """A `tls` section for a router at this address, or for a user."""
        cert, key = self._directory / f"{name}.pem", self._directory / f"{name}.key"
        names = f"subjectAltName=IP:{host}" if host else "subjectAltName=email:nobody@example.org"
        self._openssl("req", "-new", *NEW_KEY, "-subj", f"/CN={name}", "-addext", names, "-keyout", key, "-out", "csr")
        self._ca("-in", "csr", "-days", str(days), "-notext", "-out", cert)
        return {"cert": str(cert), "key": str(key), "ca": str(self.pem), "crl": str(self.crl)}

    def revoke(self, name):
        self._ca("-revoke", f"{name}.pem")
        self._ca("-gencrl", "-out", self.crl)

    def qpid_options(self, user=None):
        """For a Qpid JMS URL: trusts this authority, and shows the user's certificate."""
        trust = self._directory / "trust.p12"
        if not trust.exists():
            self._run(
                "keytool",
                "-importcert",
                "-noprompt",
                "-file",
                self.pem,
                "-keystore",
                trust,
                "-storepass",
                STORE_PASSWORD,
            )
        stores = {"trust": trust}
        if user:
            stores["key"] = self._directory / f"{user}.p12"
            files = ["-in", f"{user}.pem", "-inkey", f"{user}.key", "-out", stores["key"]]
            self._openssl("pkcs12", "-export", *files, "-passout", f"pass:{STORE_PASSWORD}")
        return "&".join(
            f"transport.{kind}StoreLocation={file}&transport.{kind}StorePassword={STORE_PASSWORD}"
            for kind, file in stores.items()
        )

    def _ca(self, *arguments):
        self._openssl("ca", "-batch", "-config", "ca.cnf", *arguments)

    def _openssl(self, *arguments):
        self._run("openssl", *arguments)

    def _run(self, *command):
        result = subprocess.run(command, cwd=self._directory, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr
