//! Which origins and addresses a request may go to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};
use windlass_core::{ErrorKind, Problem};

const ANY_PUBLIC: &str = "https://*";

/// Addresses that are not the public internet's.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let nets = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 \
                198.18.0.0/15 224.0.0.0/3 ::/96 64:ff9b:1::/48 2001::/32 2002::/16 fc00::/7 fe80::/9 ff00::/8";
    nets.split_whitespace().filter_map(|net| net.parse().ok()).collect()
});

/// The IPv4 address that an IPv6 one stands for, or else the address itself.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

/// Whether a name may resolve to `address`, given the private networks that are granted.
pub fn may_resolve_to(address: IpAddr, granted: &[IpNet]) -> bool {
    let within = |nets: &[IpNet]| nets.iter().any(|net| net.contains(&unwrapped(address)));
    !within(&PRIVATE) || within(granted)
}

fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

/// One entry of an allow-list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allowed {
    /// `https://psp.example`, or with `*.` for any name below it.
    Origin { scheme: String, host: Host, port: u16, subdomains: bool },
    /// `https://*`: any HTTPS origin whose address is public. With an origin, only that one, and only there.
    Public(Option<Box<Self>>),
    /// `10.0.0.0/8`: allowed names may resolve into it.
    Network(IpNet),
}

impl FromStr for Allowed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(network) = text.parse() {
            return Ok(Self::Network(network));
        }
        if text == ANY_PUBLIC {
            return Ok(Self::Public(None));
        }
        let origin = |url: Url| {
            let is_bare =
                url.path() == "/" && url.query().is_none() && url.username().is_empty() && url.password().is_none();
            let host = url.host().filter(|host| is_bare && !host.to_string().contains('*'))?.to_owned();
            let scheme = Some(url.scheme().to_owned()).filter(|scheme| scheme == "http" || scheme == "https")?;
            Some(Self::Origin { scheme, host, port: url.port_or_known_default()?, subdomains: text.contains("://*.") })
        };
        Url::parse(&text.replacen("://*.", "://", 1)).ok().and_then(origin).ok_or_else(|| {
            format!("`{text}` is no origin; write one like `https://psp.example`, `https://*.psp.example:8443` or `10.0.0.0/8`, with no path")
        })
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Origin { scheme, host, port, subdomains } => {
                write!(f, "{scheme}://{}{host}:{port}", if *subdomains { "*." } else { "" })
            }
            Self::Public(Some(origin)) => origin.fmt(f),
            Self::Public(None) => f.write_str(ANY_PUBLIC),
            Self::Network(network) => network.fmt(f),
        }
    }
}

impl Allowed {
    fn of(url: &Url) -> Option<Self> {
        let (scheme, host, port) = (url.scheme().into(), url.host()?.to_owned(), url.port_or_known_default()?);
        Some(Self::Origin { scheme, host, port, subdomains: false })
    }

    fn is_public_https(&self) -> bool {
        match self {
            Self::Origin { scheme, .. } if scheme != "https" => false,
            Self::Origin { host: Host::Domain(name), .. } => !is_localhost(name),
            Self::Origin { host: Host::Ipv4(address), .. } => may_resolve_to((*address).into(), &[]),
            Self::Origin { host: Host::Ipv6(address), .. } => may_resolve_to((*address).into(), &[]),
            Self::Public(_) => true,
            Self::Network(_) => false,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Public(None), _) => other.is_public_https(),
            (_, Self::Public(Some(origin))) => self.covers(origin),
            (Self::Public(Some(origin)), _) => origin.covers(other),
            (Self::Network(outer), Self::Network(inner)) => outer.contains(inner),
            (
                Self::Origin { scheme, host: Host::Domain(parent), port, subdomains: true },
                Self::Origin { scheme: other_scheme, host: Host::Domain(name), port: other_port, .. },
            ) if (scheme, port) == (other_scheme, other_port) && name != parent => {
                name.strip_suffix(parent.as_str()).is_some_and(|label| label.ends_with('.'))
            }
            _ => self == other,
        }
    }
}

/// Origins, and the private networks that their names may resolve into.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(pub Vec<Allowed>);

impl AllowList {
    /// Leaves out what is not valid: lists are checked when they are deployed.
    pub fn of<S: AsRef<str>>(entries: impl IntoIterator<Item = S>) -> Self {
        Self(entries.into_iter().filter_map(|entry| entry.as_ref().parse().ok()).collect())
    }

    pub fn covers(&self, entry: &Allowed) -> bool {
        self.0.iter().any(|allowed| allowed.covers(entry))
    }

    pub fn allows(&self, url: &Url) -> bool {
        Allowed::of(url).is_some_and(|origin| self.covers(&origin))
    }

    pub fn check(&self, url: &Url) -> Result<(), Problem> {
        let denied = || format!("HTTP to {} is not allowed", url.origin().ascii_serialization());
        if self.allows(url) { Ok(()) } else { Err(Problem::new(ErrorKind::Authorization, denied())) }
    }

    /// What both lists allow.
    pub fn within(&self, other: &Self) -> Self {
        let ours = self.0.iter().filter_map(|entry| other.bound(entry));
        Self(
            ours.chain(other.0.iter().filter(|entry| !self.0.contains(entry)).filter_map(|entry| self.bound(entry)))
                .collect(),
        )
    }

    /// Whether it has `entry` by name, and not only as one of all public origins.
    fn names(&self, entry: &Allowed) -> bool {
        self.0.iter().any(|allowed| !matches!(allowed, Allowed::Public(_)) && allowed.covers(entry))
    }

    /// As much of `entry` as this list allows.
    fn bound(&self, entry: &Allowed) -> Option<Allowed> {
        let stays = self.names(entry) || matches!(entry, Allowed::Public(_));
        self.covers(entry).then(|| if stays { entry.clone() } else { Allowed::Public(Some(entry.clone().into())) })
    }

    /// The private networks that the name in `url` may resolve into.
    pub fn networks_for(&self, url: &Url) -> Vec<IpNet> {
        if !Allowed::of(url).is_some_and(|origin| self.names(&origin)) {
            return Vec::new();
        }
        if url.domain().is_some_and(is_localhost) {
            return vec![IpAddr::from(Ipv4Addr::LOCALHOST).into(), IpAddr::from(Ipv6Addr::LOCALHOST).into()];
        }
        self.0
            .iter()
            .filter_map(|entry| if let Allowed::Network(network) = entry { Some(*network) } else { None })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_scheme_host_and_port() {
        let list = AllowList::of(["https://psp.example", "https://*.shop.example"]);
        let allows = |url: &str| list.allows(&url.parse().unwrap());
        for url in ["https://PSP.example:443/a?b", "https://eu.shop.example/", "https://a.b.shop.example/"] {
            assert!(allows(url), "{url}");
        }
        let others = ["http://psp.example", "https://psp.example:8443", "https://psp.example.evil.example"];
        for url in others.into_iter().chain([
            "https://psp.example@evil.example",
            "https://shop.example",
            "https://myshop.example",
        ]) {
            assert!(!allows(url), "{url}");
        }
    }

    #[test]
    fn a_name_resolves_to_a_private_address_only_within_a_granted_network() {
        let granted = ["10.1.0.0/16".parse().unwrap()];
        let may = |address: &str| may_resolve_to(address.parse().unwrap(), &granted);
        for address in
            ["127.0.0.1", "10.2.0.1", "169.254.1.1", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "fd00::1", "0.0.0.0"]
        {
            assert!(!may(address), "{address}");
        }
        assert!(may("10.1.2.3") && may("203.0.113.9") && may("2001:db8::1"));
    }

    #[test]
    fn the_grant_of_public_origins_reaches_no_private_network() {
        let given = AllowList::of(["https://*", "https://erp.internal", "10.1.0.0/16"]);
        let url = |text: &str| text.parse::<Url>().unwrap();
        assert!(given.allows(&url("https://any.example:8443")) && given.allows(&url("https://203.0.113.9")));
        for denied in
            ["http://any.example", "https://localhost", "https://a.localhost", "https://10.1.2.3", "https://[::1]"]
        {
            assert!(!given.allows(&url(denied)), "{denied}");
        }
        let asked = AllowList::of(["https://any.example", "https://erp.internal", "10.1.0.0/16"]);
        for list in [given.clone(), asked.within(&given), given.within(&asked)] {
            assert!(list.allows(&url("https://any.example")));
            assert_eq!(list.networks_for(&url("https://any.example")), []);
            assert_eq!(list.networks_for(&url("https://erp.internal")).len(), 1);
        }
        assert!(!asked.within(&given).allows(&url("https://other.example")));
    }

    #[test]
    fn the_narrower_of_two_entries_is_what_both_allow() {
        let (wide, narrow) = (
            AllowList::of(["https://*.shop.example"]),
            AllowList::of(["https://eu.shop.example", "https://psp.example"]),
        );
        assert_eq!(wide.within(&narrow), AllowList::of(["https://eu.shop.example"]));
        assert_eq!(narrow.within(&wide), AllowList::of(["https://eu.shop.example"]));
    }
}
