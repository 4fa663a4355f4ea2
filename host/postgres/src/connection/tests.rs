//! Connection strings, with nothing connected.

use tokio_postgres::config::SslMode;

use super::*;

fn parse_with(text: &str, variables: &[(&str, &str)]) -> Result<Server, String> {
    let environment = |wanted: &str| match wanted {
        // Not that of whoever runs the tests.
        "PGPASSFILE" => Some("/nonexistent".into()),
        _ => variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string()),
    };
    Server::new(&Options::read(text, environment)?)
}

fn shown(text: &str) -> String {
    parse_with(text, &[]).map_or_else(|cause| cause, |server| server.describe())
}

#[test]
fn both_forms_name_hosts_ports_and_the_database() {
    for (text, place) in [
        ("postgres://app@db.example", "db.example:5432/app"),
        ("postgresql://db.example/shop?port=6543", "db.example:6543/shop"),
        ("postgres://old.example:1/old?host=new.example&port=2&dbname=new", "new.example:2/new"),
        ("postgres://a.example,b.example:2,[2001:db8::1]:3/x", "a.example:5432,b.example:2,[2001:db8::1]:3/x"),
        ("postgres://%2Fsome%2Ffolder/a+b%20c", "/some/folder:5432/a+b c"),
        ("postgres:///shop?host=/some/folder&user=app@corp", "/some/folder:5432/shop"),
        (r" dbname = 'it\'s \\ here'port=7 host=a.example,b.example ", r"a.example:7,b.example:7/it's \ here"),
        ("hostaddr=192.0.2.1 user=app dbname=''", "192.0.2.1:5432/app"),
    ] {
        assert_eq!(shown(text), format!("PostgreSQL at {place}"), "{text}");
    }
}

#[test]
fn variables_give_what_the_string_does_not() {
    let variables = [("PGHOST", "db.example"), ("PGPORT", "7"), ("PGDATABASE", "shop"), ("PGPASSWORD", "old")];
    assert_eq!(parse_with("postgres://", &variables).unwrap().describe(), "PostgreSQL at db.example:7/shop");
    let server = parse_with("postgres://app:new@other.example/x", &variables).unwrap();
    assert_eq!(server.describe(), "PostgreSQL at other.example:7/x");
    assert_eq!(server.hosts[0].config.get_password(), Some(&b"new"[..]));
}

#[test]
fn tls_is_required_for_another_machine_and_wherever_it_is_asked_for() {
    let mode = |text, variables| parse_with(text, variables).unwrap().hosts[0].config.get_ssl_mode();
    assert_eq!(mode("postgres://app@db.example/shop", &[]), SslMode::Require);
    assert_eq!(mode("postgres://app@db.example/shop?sslmode=disable", &[]), SslMode::Disable);
    assert_eq!(mode("postgres://app@127.0.0.1/shop", &[]), SslMode::Disable);
    assert_eq!(mode("host=localhost hostaddr=192.0.2.1", &[]), SslMode::Require);
    for text in ["postgres://localhost?sslmode=verify-full", "postgres://localhost?ssl=true", "host=::1 requiressl=1"] {
        assert_eq!(mode(text, &[]), SslMode::Require, "{text}");
    }
    assert_eq!(mode("host=localhost", &[("PGSSLMODE", "require")]), SslMode::Require);
    assert_eq!(mode("host=localhost", &[("PGREQUIRESSL", "1")]), SslMode::Require);
    for text in ["host=/some/folder", "host=localhost sslmode=''"] {
        assert!(parse_with(text, &[("PGSSLMODE", "require")]).err().unwrap().contains("`sslmode`"), "{text}");
    }
}

#[test]
fn a_faulty_or_unsupported_option_is_named() {
    for (text, cause) in [
        ("host=a sslcert=me.crt", "`sslcert` is not supported"),
        ("password=x gssencmode=require", "`gssencmode` is supported only as"),
        ("postgres://app:x@a/b?ssl_mode=require", "there is no option `ssl_mode`; did you mean `sslmode`?"),
        ("host=a,b port=1,2,3", "`port` must list one port"),
        ("host=a,b hostaddr=192.0.2.1", "must list as many"),
        ("host=a port=65536", "`port` must be"),
        ("host=a connect_timeout=soon", "`connect_timeout` must be"),
        ("host=a target_session_attrs=master", "`target_session_attrs` must be one of"),
        ("host=a ssl_max_protocol_version=TLSv1.1", "`ssl_max_protocol_version`"),
    ] {
        assert!(shown(text).contains(cause), "{text}: {}", shown(text));
    }
    let refused = parse_with("host=a", &[("PGSERVICE", "shop")]).err().unwrap();
    assert_eq!(refused, "`service` (from PGSERVICE) is not supported");
}

#[test]
fn no_part_of_a_password_is_shown_however_it_is_written() {
    for password in [
        "hun@ter2",
        "hun?ter2",
        "hun/ter2",
        "hun:ter2",
        "hun#ter2",
        "hun%ter2",
        "12?ter2",
        "12/ter2",
        "hun ter2",
        "hun ter2=x",
        "hun&ter2=x",
        "'hun ter2",
        "12/x?ter2=y",
        "x@hun?ter2=y",
    ] {
        for form in [
            "postgres://app:PW@db.example/shop",
            "postgres://db.example?password=PW",
            "host=db.example password=PW",
            "host=db.example dbname= password=PW",
        ] {
            let shown = shown(&form.replace("PW", password));
            assert!(!shown.contains("ter2") && !shown.contains("hun"), "{form} with {password}: {shown}");
        }
    }
}

#[test]
fn the_password_file_gives_the_first_line_that_fits() {
    let text = "#a:*:*:*:comment\nshort:1\na:1:shop:app:first\n*:*:*:app:sec\\:o\\\\nd\n";
    assert_eq!(password_file::find(text, ["a", "1", "shop", "app"]).unwrap(), "first");
    assert_eq!(password_file::find(text, ["#a", "2", "shop", "app"]).unwrap(), r"sec:o\nd");
    assert_eq!(password_file::find(text, ["short", "1", "shop", "other"]), None);
}

#[test]
fn no_text_makes_the_parsers_panic() {
    let pieces: Vec<_> =
        "postgres://|host|port|password|hostaddr|=| |'|\\|@|:|/|?|&|,|[|]|%|%0|é|7|*|\n".split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let start = ["", "postgres://", "host="][random.usize(..3)];
        let rest: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let text = format!("{start}{rest}");
        accepted += usize::from(parse_with(&text, &[("PGUSER", "app"), ("PGSSLMODE", "disable")]).is_ok());
        password_file::find(&text, ["host", "7", "é", "port"]);
        windlass_platform::connection_string::is_connection_string(&text);
    }
    assert!(accepted > 1000, "only {accepted} reach the later steps");
}
