//! The options of libpq's connection strings, and how to tell such a string from a path.

/// What windlass does about one of libpq's options.
#[derive(Clone, Copy)]
pub enum Support {
    Full,
    /// It says nothing about a connection that windlass makes.
    Irrelevant,
    /// With any other value it asks for something that windlass cannot do.
    Only(&'static [&'static str]),
}

use Support::{Full, Irrelevant, Only};

const UNSUPPORTED: Support = Only(&[]);

/// Each option's keyword, and the environment variable that stands in for it.
pub const OPTIONS: &[(&str, Option<&str>, Support)] = &[
    ("application_name", Some("PGAPPNAME"), Full),
    ("channel_binding", Some("PGCHANNELBINDING"), Full),
    ("client_encoding", Some("PGCLIENTENCODING"), Irrelevant),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Full),
    ("dbname", Some("PGDATABASE"), Full),
    ("fallback_application_name", None, Full),
    ("gssdelegation", Some("PGGSSDELEGATION"), Irrelevant),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"])),
    ("gsslib", Some("PGGSSLIB"), Irrelevant),
    ("host", Some("PGHOST"), Full),
    ("hostaddr", Some("PGHOSTADDR"), Full),
    ("keepalives", None, Full),
    ("keepalives_count", None, Full),
    ("keepalives_idle", None, Full),
    ("keepalives_interval", None, Full),
    ("krbsrvname", Some("PGKRBSRVNAME"), Irrelevant),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS"), Full),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION"), Irrelevant),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"])),
    ("oauth_client_id", None, UNSUPPORTED),
    ("oauth_client_secret", None, UNSUPPORTED),
    ("oauth_issuer", None, UNSUPPORTED),
    ("oauth_scope", None, UNSUPPORTED),
    ("options", Some("PGOPTIONS"), Full),
    ("passfile", Some("PGPASSFILE"), Full),
    ("password", Some("PGPASSWORD"), Full),
    ("port", Some("PGPORT"), Full),
    ("replication", None, Only(&["0", "false", "no", "off"])),
    ("require_auth", Some("PGREQUIREAUTH"), UNSUPPORTED),
    ("requirepeer", Some("PGREQUIREPEER"), UNSUPPORTED),
    ("requiressl", Some("PGREQUIRESSL"), Full),
    ("service", Some("PGSERVICE"), UNSUPPORTED),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Full),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Full),
    ("sslcert", Some("PGSSLCERT"), UNSUPPORTED),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["allow", "disable"])),
    ("sslcompression", Some("PGSSLCOMPRESSION"), Irrelevant),
    ("sslcrl", Some("PGSSLCRL"), UNSUPPORTED),
    ("sslcrldir", Some("PGSSLCRLDIR"), UNSUPPORTED),
    ("sslkey", Some("PGSSLKEY"), UNSUPPORTED),
    ("sslkeylogfile", None, UNSUPPORTED),
    ("sslmode", Some("PGSSLMODE"), Full),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Full),
    ("sslpassword", None, UNSUPPORTED),
    ("sslrootcert", Some("PGSSLROOTCERT"), Full),
    ("sslsni", Some("PGSSLSNI"), Full),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Full),
    ("tcp_user_timeout", None, Full),
    ("user", Some("PGUSER"), Full),
];

/// What follows the scheme, if this is a PostgreSQL URL.
pub fn after_scheme(text: &str) -> Option<&str> {
    text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://"))
}

/// Whether `text` is meant as a connection to PostgreSQL, even if it is a faulty one: taken for a path, it would
/// make a file with a password in its name.
pub fn is_connection_string(text: &str) -> bool {
    let is_separator = |letter: char| letter.is_whitespace() || letter == ';';
    let ends_in_keyword = |before: &str| {
        let word = before.trim_end().rsplit(is_separator).next().unwrap_or_default();
        let word = word.trim_start_matches(['"', '\'']);
        OPTIONS.iter().any(|(keyword, ..)| word.eq_ignore_ascii_case(keyword))
    };
    after_scheme(text).is_some() || text.rsplit('=').skip(1).any(ends_in_keyword)
}

#[cfg(test)]
mod tests {
    use super::is_connection_string;

    #[test]
    fn a_connection_string_is_told_from_a_path() {
        for text in ["postgresql://", " port = 5432", "hots=db password=x", "Server=db;Password=x", "\"dbname=app\""] {
            assert!(is_connection_string(text), "{text}");
        }
        for path in ["data", "host", "my data/env=prod", "stores/user=7", "./dbname=app", "a=user"] {
            assert!(!is_connection_string(path), "{path}");
        }
    }
}
