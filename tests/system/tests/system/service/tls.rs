//! `serve` with a certificate.

use std::net::TcpStream;

use windlass_test_support::{Folder, Process, Server, Signal, or_skip, program};

use crate::observing::{AWAIT_GO, Observing, assert_mentions};

/// A folder with `NAME.crt` and `NAME.key` for `server` and `other`, and `authority.crt`, which vouches for both.
fn certified() -> Option<Folder> {
    let openssl = or_skip(program("openssl"), "openssl is not installed")?;
    let folder = Folder::new();
    let leaf = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("authority", ""), ("server", leaf), ("other", leaf)] {
        let arguments = format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        );
        let made = Process::spawn(folder.program(&openssl).args(arguments.split_whitespace())).finish();
        assert_eq!(made.status, Some(0), "{}", made.stderr);
    }
    Some(folder)
}

#[test]
fn it_speaks_https_while_other_handshakes_stall() {
    let Some(folder) = certified() else { return };
    let mut server = folder.workflow("w", AWAIT_GO).serve(&["--tls-cert", "server.crt", "--tls-key", "server.key"]);
    let url = server.api.url.clone();
    let address = url.strip_prefix("https://").unwrap();
    // One after another, these would take longer than a test waits.
    let _silent: Vec<_> = (0..20).map(|_| TcpStream::connect(address).unwrap()).collect();

    let mut start = folder.command(&["start", "w", "--id", "a", "--json", "--server", &url, "--token", Server::TOKEN]);
    assert_eq!(Process::spawn(start.env("SSL_CERT_FILE", "authority.crt")).finish().json(0)["id"], "a");
    let mut plain = server.api.clone();
    plain.url = format!("http://{address}");
    assert!(plain.try_send("GET", "/healthz", "").is_err());

    server.signal(Signal::TERM);
    assert_eq!(server.finish().status, Some(0));
}

#[test]
fn files_that_are_no_pair_are_refused_by_name() {
    let Some(folder) = certified() else { return };
    for (certificate, key, expected) in [
        ("server.crt", "other.key", ["other.key", "does not go with the certificate"]),
        ("server.key", "server.crt", ["server.key", "holds no certificate"]),
        ("server.crt", "server.crt", ["server.crt", "private key"]),
        ("missing.crt", "server.key", ["missing.crt", "cannot read"]),
    ] {
        let refused = folder.run(&["serve", "--listen", "0", "--tls-cert", certificate, "--tls-key", key]);
        assert_eq!(refused.status, Some(2), "{}", refused.stderr);
        assert_mentions(refused.stderr, &expected);
        assert!(!folder.join(".windlass").exists());
    }
    assert_mentions(folder.run(&["serve", "--tls-cert", "server.crt"]).stderr, &["--tls-key"]);
}
