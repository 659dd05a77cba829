//! The hosts that Go's client, and so tofu, reaches without a proxy although reqwest would use one.

use url::{Host, Url};

/// Whether `url` is on loopback, or matches an entry of `no_proxy` that has a port or a wildcard.
///
/// reqwest applies the other entries: names, addresses and networks.
pub(crate) fn is_bypassed(url: &Url, no_proxy: &str) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    };
    let host = url.host_str().unwrap_or_default();
    let matches = |entry: &str| {
        let entry = entry.trim().to_ascii_lowercase();
        let name = match entry.rsplit_once(':') {
            Some((name, port)) if port.parse().ok() == url.port_or_known_default() => name,
            None if entry.starts_with('*') => &entry,
            _ => return false,
        };
        match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
            Some(parent) => host.ends_with(&format!(".{parent}")),
            None => entry == "*" || host == name || host.ends_with(&format!(".{name}")),
        }
    };
    is_loopback || no_proxy.split(',').any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_ports_and_wildcards_follow_gos_rules() {
        for (url, no_proxy, expected) in [
            ("https://localhost:5000", "", true),
            ("https://127.0.0.2", "", true),
            ("https://[::1]", "", true),
            ("https://a.test", "", false),
            ("https://a.test", "b.test, A.test:443", true),
            ("https://x.a.test:8443", "a.test:8443", true),
            ("https://a.test", "a.test:8443", false),
            ("https://xa.test", "a.test:443", false),
            ("https://x.a.test", "*.a.test", true),
            ("https://a.test", "*.a.test", false),
            ("https://192.0.2.1", "*", true),
            ("http://[2001:db8::1]", "[2001:db8::1]:80", true),
        ] {
            assert_eq!(is_bypassed(&url.parse().unwrap(), no_proxy), expected, "{url} with {no_proxy}");
        }
    }
}
