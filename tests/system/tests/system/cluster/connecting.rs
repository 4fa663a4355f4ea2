//! URLs, passwords, schema versions and TLS.

use std::fs;

use windlass_test_support::{Finished, Process, Proxy, Server, Verdict, or_skip, program};

use super::{Cluster, run_quick};

impl Cluster {
    /// With all logging on.
    fn run_on(&self, url: &str) -> Finished {
        Process::spawn(self.command(&["run", "quick.yaml", "--store", url]).env("WINDLASS_LOG", "trace")).finish()
    }

    #[track_caller]
    fn assert_refused(&self, url: &str, cause: &str) {
        let Finished { status, stdout, stderr } = self.run_on(url);
        let message = stderr.lines().skip_while(|line| !line.starts_with("error: ")).collect::<String>();
        assert!(status == Some(2) && message.contains(cause), "{url} gave {status:?}: {message}");
        assert!(!stdout.contains("ter2") && !stderr.contains("ter2"), "{stdout}{stderr}");
    }

    /// Restarts PostgreSQL with these rules for logging in.
    fn admit(&mut self, rules: &str) {
        self.postgres.stop();
        fs::write(self.postgres.data().join("pg_hba.conf"), rules).unwrap();
        self.postgres.resume();
    }
}

#[test]
fn a_wrong_url_or_password_is_explained_and_the_password_never_shown() {
    let Some(mut cluster) = Cluster::new() else { return };
    cluster.postgres.sql("ALTER ROLE windlass PASSWORD 'hun@ter2'");
    cluster.admit("host all all 127.0.0.1/32 scram-sha-256");
    let (port, broken) = (cluster.postgres.port, Proxy::to(cluster.postgres.port));
    broken.rule(|_, _| Verdict::Cut);
    let right = format!("postgres://windlass:hun%40ter2@127.0.0.1:{port}/postgres");
    for (url, cause) in [
        (right.replace("hun%40", "wrong"), "password authentication failed"),
        (right.replace("windlass", "nobody"), "password authentication failed"),
        (right.replace(":hun%40ter2", ""), "password missing"),
        (format!("{right}2"), "database \"postgres2\" does not exist"),
        (right.replace(&port.to_string(), &broken.port.to_string()), &format!("127.0.0.1:{}", broken.port)),
        (right.replace(&port.to_string(), "port"), "postgres://USER:PASSWORD@HOST:PORT/DATABASE"),
        (right.replace("%40", "@"), "percent-encode"),
        (right.replace("postgres:", "postgress:"), "postgres://"),
        (right.replace("://", ":/"), "postgres://"),
        (format!("host=127.0.0.1 port={port} user=windlass password=hun@ter2"), "postgres://"),
        (format!("{right}?sslmode=on"), "`sslmode`"),
        (format!("{right}?sslmode=require"), "TLS"),
        (format!("{right}?sslrootcert=missing.pem"), "`sslrootcert`"),
    ] {
        cluster.assert_refused(&url, cause);
    }

    let host = Server::start(cluster.serve("h1").args(["--store", &right]));
    assert_eq!(run_quick(&host.api)["status"], "completed");
    assert!(!host.stderr().contains("ter2"), "{}", host.stderr());
    // The password can stay out of the URL.
    Process::spawn(cluster.command(&["hosts", "--json"]).env("PGPASSWORD", "hun@ter2")).finish().json(0);
}

#[test]
fn a_newer_schema_is_refused_and_left_as_it_is() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.run_on(&cluster.postgres.url()).json(0);
    cluster.postgres.sql("UPDATE windlass.format SET version = 999");
    cluster.assert_refused(&cluster.postgres.url().replace('@', ":hunter2@"), "version 999");
    assert_eq!(
        cluster.postgres.sql("SELECT version, (SELECT count(*) FROM windlass.instances) FROM windlass.format"),
        "999|1"
    );
}

#[test]
fn a_role_needs_no_more_than_a_schema_of_its_own() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.postgres.sql("CREATE ROLE app LOGIN");
    let url = cluster.postgres.url().replace("windlass@", "app:hunter2@");
    cluster.assert_refused(&url, "cannot set up the `windlass` schema: permission denied");
    cluster.postgres.sql("CREATE SCHEMA windlass AUTHORIZATION app");
    cluster.run_on(&url).json(0);
}

#[test]
fn tls_trusts_the_given_authority_and_no_other() {
    let Some(openssl) = or_skip(program("openssl"), "openssl is not installed") else { return };
    let Some(mut cluster) = Cluster::new() else { return };
    let certify = |name: &str, more: &str| {
        let arguments = format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        );
        let made = Process::spawn(cluster.folder.program(&openssl).args(arguments.split_whitespace())).finish();
        assert_eq!(made.status, Some(0), "{}", made.stderr);
    };
    certify("ours", "");
    certify("theirs", "");
    certify(
        "server",
        "-CA ours.crt -CAkey ours.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    for file in ["server.crt", "server.key"] {
        fs::copy(cluster.folder.join(file), cluster.postgres.data().join(file)).unwrap();
        cluster.postgres.hand_over(&cluster.postgres.data().join(file));
    }
    cluster.postgres.sql("ALTER SYSTEM SET ssl = on");
    cluster.admit("hostssl all all 127.0.0.1/32 trust");

    let url = cluster.postgres.url().replace('@', ":hunter2@");
    let host = Server::start(cluster.serve("h1").args(["--store", &format!("{url}?sslrootcert=ours.crt")]));
    assert_eq!(run_quick(&host.api)["status"], "completed");
    cluster.assert_refused(&url, "no encryption");
    for options in ["sslrootcert=theirs.crt", "sslmode=require", "sslmode=prefer&sslrootcert=theirs.crt"] {
        cluster.assert_refused(&format!("{url}?{options}"), "certificate");
    }
    let by_another_name = url.replace("127.0.0.1", "localhost");
    cluster.assert_refused(&format!("{by_another_name}?hostaddr=127.0.0.1&sslrootcert=ours.crt"), "not valid for name");
    // A key is no authority, and must not quietly mean that there is none.
    cluster.assert_refused(&format!("{url}?sslrootcert=ours.key"), "`sslrootcert`");
}
