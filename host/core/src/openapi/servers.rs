//! Where an operation is served.

use url::Url;

use super::document::{Entry, Reader, items, quoted, text};
use super::request::expand;

const LONGEST_URL: usize = 8 << 10;

impl<'a> Reader<'a> {
    /// The first server, as a URL with no `/` at its end.
    pub fn server(&self, entry: &'a Entry) -> Result<String, String> {
        let written = if self.is_swagger() { self.swagger_server(entry) } else { self.first_server(entry)? };
        let mut url = Url::options().base_url(self.url).parse(&written).map_err(|cause| match cause {
            url::ParseError::RelativeUrlWithoutBase => {
                format!("its server is {}, which names no host, and the document has no URL", quoted(&written))
            }
            cause => format!("its server {} is no URL: {cause}", quoted(&written)),
        })?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err(format!("its server {} is not HTTP", quoted(&written)));
        }
        // What it took to get the document is not for the server. An HTTP URL takes both changes.
        let _ = url.set_username("");
        let _ = url.set_password(None);
        url.set_query(None);
        url.set_fragment(None);
        Ok(url.as_str().trim_end_matches('/').into())
    }

    fn first_server(&self, entry: &'a Entry) -> Result<String, String> {
        let holders = [&entry.operation, &entry.item, self.root];
        let Some(server) = holders.into_iter().find_map(|holder| items(holder, "servers").first()) else {
            return Ok("/".into());
        };
        expand(text(server, "url").ok_or("its server has no `url`")?, |name, url| {
            let default = server.get("variables").and_then(|variables| variables.get(name)?.get("default"));
            let default = default.ok_or_else(|| format!("its server's variable {} has no default", quoted(name)))?;
            url.push_str(&default.to_plain_text());
            if url.len() > LONGEST_URL { Err(format!("its server's URL is over {LONGEST_URL} bytes")) } else { Ok(()) }
        })
    }

    fn swagger_server(&self, entry: &'a Entry) -> String {
        let base_path = text(self.root, "basePath").unwrap_or_default().trim_start_matches('/');
        let own_host = self.url.map(|url| &url[url::Position::BeforeHost..url::Position::AfterPort]);
        let Some(host) = text(self.root, "host").or(own_host) else { return format!("/{base_path}") };
        let offers =
            |scheme: &&str| self.inherited(entry, "schemes").iter().any(|given| given.as_str() == Some(scheme));
        let scheme = ["https", "http"].into_iter().find(offers).or(self.url.map(Url::scheme)).unwrap_or("https");
        format!("{scheme}://{host}/{base_path}")
    }
}
