"""Certificates from a throwaway authority."""

import subprocess

from support.servers import program


def certificates(folder, *names):
    """The authority's file, and settings for each name. All are valid for 127.0.0.1."""

    def make(name, *options):
        key, cert = folder / f"{name}.key", folder / f"{name}.crt"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        subprocess.run(
            [program("openssl"), *request, "-keyout", key, "-out", cert, *options],
            check=True,
            capture_output=True,
        )
        return {"tls_key": key, "tls_cert": cert}

    authority = make("authority")
    signed = [
        "-CA",
        authority["tls_cert"],
        "-CAkey",
        authority["tls_key"],
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    return authority["tls_cert"], *(
        make(name, *signed, "-addext", "basicConstraints=CA:FALSE") for name in names
    )
