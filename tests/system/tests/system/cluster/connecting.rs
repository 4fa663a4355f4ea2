//! URLs, passwords, schema versions and TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use windlass_test_support::{Finished, Process, Proxy, Server, Verdict, or_skip, program};

use super::{Cluster, SHORT_LEASE, run_quick};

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

    /// Whether windlass gets in, and whether psql does.
    fn admits(&self, text: &str, variables: &[(&str, &str)]) -> (bool, bool) {
        let succeeds = |command: &mut Command| {
            let ended =
                Process::spawn(command.env("HOME", self.folder.path()).envs(variables.iter().copied())).finish();
            println!("{text}: {}", ended.stderr);
            ended.status == Some(0)
        };
        let mut psql = self.folder.program(self.postgres.psql().get_program());
        (succeeds(&mut self.command(&["hosts", "--store", text])), succeeds(psql.args([text, "-Xwc", "SELECT 1"])))
    }

    fn openssl(&self, arguments: &str) {
        let made = Process::spawn(self.folder.program("openssl").args(arguments.split_whitespace())).finish();
        assert_eq!(made.status, Some(0), "{}", made.stderr);
    }

    /// Restarts PostgreSQL so that it takes only TLS, with `server.crt` and `server.key`.
    fn require_tls(&mut self) {
        for file in ["server.crt", "server.key"] {
            fs::copy(self.folder.join(file), self.postgres.data().join(file)).unwrap();
            self.postgres.hand_over(&self.postgres.data().join(file));
        }
        self.postgres.sql("ALTER SYSTEM SET ssl = on");
        self.admit("hostssl all all 127.0.0.1/32 trust");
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
        (
            format!("dbname=postgres password=wrongter2 host=127.0.0.1 port={port} user=windlass"),
            "authentication failed",
        ),
        (format!("password=hun ter2 host=127.0.0.1 port={port}"), "single quotes"),
        (format!("Host=127.0.0.1 Port={port} Password=hunter2"), "no option `Host`"),
        (right.replace("postgres://", ""), "postgres://"),
        (format!("{right}?gssencmode=require"), "`gssencmode`"),
        (format!("{right}?sslcert=me.crt"), "`sslcert` is not supported"),
        (format!("{right}?sslmode=on"), "`sslmode`"),
        (format!("{right}?sslmode=require"), "TLS"),
        (format!("{right}?sslrootcert=missing.pem"), "`sslrootcert`"),
    ] {
        cluster.assert_refused(&url, cause);
    }

    let mut names = fs::read_dir(cluster.folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().contains("ter2")));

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
    let Some(_) = or_skip(program("openssl"), "openssl is not installed") else { return };
    let Some(mut cluster) = Cluster::new() else { return };
    let certify = |name: &str, more: &str| {
        cluster.openssl(&format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        ));
    };
    certify("ours", "");
    certify("theirs", "");
    certify(
        "server",
        "-CA ours.crt -CAkey ours.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    cluster.require_tls();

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

#[test]
fn connection_strings_and_variables_work_as_in_psql() {
    let Some(mut cluster) = Cluster::new() else { return };
    cluster.postgres.sql(r"ALTER ROLE windlass PASSWORD 'it''s a+b:c'");
    cluster.admit("host all all 127.0.0.1/32 scram-sha-256");
    let port = cluster.postgres.port.to_string();
    cluster.folder.write(".pgpass", format!("*:{port}:template1:windlass:it's a+b\\:c\n"));
    fs::set_permissions(cluster.folder.join(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    let login = [("PGUSER", "windlass"), ("PGPASSWORD", "it's a+b:c"), ("PGDATABASE", "postgres")];
    let place = [("PGHOST", "127.0.0.1"), ("PGPORT", &*port)];
    let all = [&login[..], &place].concat();
    let with_tls = [&all[..], &[("PGSSLMODE", "require")]].concat();

    for (text, variables, is_admitted) in [
        (r"dbname=postgres password = 'it\'s a+b:c' user=windlass port=PORT host=127.0.0.1", &[][..], true),
        ("postgres://127.0.0.1/postgres?port=PORT&user=windlass&password=it's%20a+b:c", &[], true),
        ("postgresql:///postgres?hostaddr=127.0.0.1&port=PORT", &login, true),
        ("postgres://127.0.0.1:PORT?target_session_attrs=primary&gssencmode=disable&keepalives_count=3", &login, true),
        ("postgres://127.0.0.1:PORT?target_session_attrs=standby", &login, false),
        ("postgres://", &all, true),
        ("user=windlass dbname=template1", &place, true),
        ("user=windlass dbname=postgres", &place, false),
        ("password=wrong", &all, false),
        ("postgres://windlass@127.0.0.1:PORT/postgres", &with_tls, false),
        ("postgres://windlass@127.0.0.1:PORT/postgres?ssl=true", &all, false),
        ("sslmode=disable", &with_tls, true),
        ("channel_binding=require", &all, false),
    ] {
        assert_eq!(cluster.admits(&text.replace("PORT", &port), variables), (is_admitted, is_admitted), "{text}");
    }
}

#[test]
fn the_self_signed_certificate_of_the_manual_is_trusted_once_it_is_named() {
    let Some(_) = or_skip(program("openssl"), "openssl is not installed") else { return };
    let Some(mut cluster) = Cluster::new() else { return };
    for name in ["server", "impostor"] {
        cluster.openssl(&format!(
            "req -new -x509 -days 2 -nodes -text -out {name}.crt -keyout {name}.key -subj /CN=db.example"
        ));
    }
    cluster.require_tls();
    let place = format!("hostaddr=127.0.0.1 port={} user=windlass dbname=postgres", cluster.postgres.port);
    for (options, is_admitted) in [
        ("sslrootcert=server.crt", true),
        ("sslrootcert=server.crt sslmode=require", true),
        ("sslrootcert=server.crt sslmode=verify-ca", true),
        ("sslrootcert=server.crt sslmode=verify-full host=DB.example", true),
        ("sslrootcert=server.crt sslmode=verify-full host=db.example ssl_max_protocol_version=TLSv1.2", true),
        ("sslrootcert=server.crt sslmode=verify-full host=other.example", false),
        ("sslrootcert=impostor.crt sslmode=verify-ca", false),
        ("sslrootcert=impostor.crt sslmode=require host=db.example", false),
    ] {
        assert_eq!(cluster.admits(&format!("{place} {options}"), &[]), (is_admitted, is_admitted), "{options}");
    }
    assert_eq!(cluster.admits(&place, &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "server.crt")]), (true, true));
    cluster.assert_refused(&format!("{place} sslmode=require"), "as `sslrootcert`");
}

#[test]
fn a_certificate_that_is_signed_as_in_the_manual_is_trusted_by_its_authority() {
    let Some(_) = or_skip(program("openssl"), "openssl is not installed") else { return };
    let Some(mut cluster) = Cluster::new() else { return };
    for name in ["root", "impostor"] {
        cluster.openssl(&format!(
            "req -new -x509 -days 2 -nodes -out {name}.crt -keyout {name}.key -subj /CN=root.example"
        ));
    }
    cluster.openssl("req -new -nodes -text -out server.csr -keyout server.key -subj /CN=*.db.example");
    cluster
        .openssl("x509 -req -in server.csr -text -days 2 -CA root.crt -CAkey root.key -CAcreateserial -out server.crt");
    cluster.require_tls();
    let place = format!("hostaddr=127.0.0.1 port={} user=windlass dbname=postgres", cluster.postgres.port);
    for (options, is_admitted) in [
        ("sslrootcert=root.crt sslmode=verify-full host=one.db.example", true),
        ("sslrootcert=root.crt sslmode=verify-ca ssl_max_protocol_version=TLSv1.2", true),
        ("sslrootcert=root.crt sslmode=verify-full host=two.one.db.example", false),
        ("sslrootcert=root.crt sslmode=verify-full host=db.example", false),
        ("sslrootcert=impostor.crt sslmode=verify-ca", false),
    ] {
        assert_eq!(cluster.admits(&format!("{place} {options}"), &[]), (is_admitted, is_admitted), "{options}");
    }
}

#[test]
fn a_host_rejoins_through_the_second_address_when_the_first_falls_silent() {
    let Some(cluster) = Cluster::new() else { return };
    let first = Proxy::to(cluster.postgres.port);
    let url = format!("postgres://windlass@127.0.0.1:{},127.0.0.1:{}/postgres", first.port, cluster.postgres.port);
    let host = Server::start(cluster.serve("h1").args(["--lease", SHORT_LEASE, "--store", &url]));
    let epoch = cluster.epoch("h1").unwrap();
    first.partition();
    cluster.assert_rejoins("h1", &host, epoch);
}
