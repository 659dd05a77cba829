//! Reads the go-getter address that a registry answers with. A registry must not gain access to this machine, so only
//! git over HTTP(S) or SSH and HTTP(S) archives are allowed. No error quotes the address, since it may contain a token.

use model::{GitSource, is_full_commit_id, normalize, split_source};
use url::Url;

use super::checksum::Checksum;

#[derive(Debug, PartialEq)]
pub struct ModuleLocation {
    pub getter: Getter,
    pub subdir: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Getter {
    Git {
        url: Url,
        reference: Option<String>,
    },
    Archive {
        url: Url,
        checksum: Option<Expected>,
    },
    /// A URL that names no archive format. tofu asks it for another location.
    Page {
        url: Url,
    },
}

#[derive(Debug, PartialEq)]
pub enum Expected {
    Checksum(Checksum),
    InList(Url),
}

/// The last part of the name of each archive format.
const ARCHIVE_ENDINGS: [&str; 8] = ["zip", "tar", "gz", "tgz", "bz2", "tbz2", "xz", "txz"];

impl ModuleLocation {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let with_subdir = |getter, subdir: String| Self { getter, subdir: Some(subdir).filter(|it| !it.is_empty()) };
        if let Some(GitSource { url, reference, subdir, .. }) = GitSource::parse(text).transpose()? {
            // This ref is passed to `git fetch`, where a leading plus sign is not part of the name.
            if reference.starts_with('+') {
                return Err("its `ref` is not a commit, tag or branch");
            }
            let reference = Some(reference).filter(|name| name != GitSource::DEFAULT_BRANCH);
            return Ok(with_subdir(Getter::Git { url, reference }, subdir));
        }
        let forced = text.split_once("::").filter(|(getter, _)| getter.chars().all(|c| c.is_ascii_alphanumeric()));
        let ("" | "http" | "https", text) = forced.unwrap_or(("", text)) else {
            return Err("only git and HTTP sources are supported");
        };
        let (address, subdir, query) = split_source(text);
        let subdir = normalize(subdir).ok_or("its subdirectory leaves the package")?;
        Ok(with_subdir(archive(address, query)?, subdir))
    }

    /// The reference, if it is a full commit hash.
    pub fn commit(&self) -> Option<&str> {
        let Getter::Git { reference: Some(reference), .. } = &self.getter else { return None };
        is_full_commit_id(reference).then_some(reference)
    }
}

fn archive(address: &str, query: &str) -> Result<Getter, &'static str> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    let mut url = url.ok_or("only git and HTTP sources are supported, not local paths")?;
    // `archive` and `checksum` are go-getter's. The rest stays byte for byte, since it may be signed.
    let (own, kept): (Vec<_>, Vec<_>) =
        query.split('&').partition(|pair| pair.starts_with("archive=") || pair.starts_with("checksum="));
    url.set_query(Some(kept.join("&")).filter(|query| !query.is_empty()).as_deref());
    let argument = |name: &str| {
        let mut pairs = own.iter().flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()));
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).filter(|value| !value.is_empty())
    };
    let checksum = argument("checksum").map(|text| expected(&text)).transpose()?;
    let format = argument("archive").unwrap_or_else(|| url.path().to_owned());
    let is_archive = checksum.is_some() || format.rsplit('.').next().is_some_and(|end| ARCHIVE_ENDINGS.contains(&end));
    Ok(if is_archive { Getter::Archive { url, checksum } } else { Getter::Page { url } })
}

fn expected(checksum: &str) -> Result<Expected, &'static str> {
    let Some(list) = checksum.strip_prefix("file:") else {
        let invalid = "its `checksum` is not an MD5, SHA-1, SHA-256 or SHA-512 checksum";
        return Checksum::parse(checksum).map(Expected::Checksum).ok_or(invalid);
    };
    let url = Url::parse(list).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    url.map(Expected::InList).ok_or("its checksum file is not at an HTTP(S) URL")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(text: &str) -> String {
        let ModuleLocation { getter, subdir } = ModuleLocation::parse(text).unwrap();
        match getter {
            Getter::Git { url, reference } => format!("git {url} {reference:?} {subdir:?}"),
            Getter::Archive { url, .. } => format!("archive {url} {subdir:?}"),
            Getter::Page { url } => format!("page {url} {subdir:?}"),
        }
    }

    #[test]
    fn the_forms_that_registries_answer_with_are_read() {
        for (text, expected) in [
            ("git::https://a.test/r?ref=v1.0", r#"git https://a.test/r Some("v1.0") None"#),
            ("git::https://[::1]:8/r.git//m/x?ref=a&depth=1", r#"git https://[::1]:8/r.git Some("a") Some("m/x")"#),
            ("git@a.test:o/r.git?ref=main", r#"git ssh://git@a.test/o/r.git Some("main") None"#),
            ("github.com/o/r", "git https://github.com/o/r None None"),
            ("github.com/o/r/m//x?ref=a", r#"git https://github.com/o/r Some("a") Some("m/x")"#),
            ("https://a.test/m?v=1.zip", "page https://a.test/m?v=1.zip None"),
            ("https://a.test/m.zip?archive=false", "page https://a.test/m.zip None"),
            ("https://[::1]/m.zip", "archive https://[::1]/m.zip None"),
            ("https://a.test/m//*?sig=a%2Bb&archive=tar.gz", r#"archive https://a.test/m?sig=a%2Bb Some("*")"#),
        ] {
            assert_eq!(shown(text), expected);
        }
    }

    #[test]
    fn nothing_local_and_no_option_gets_through() {
        for text in [
            "/srv/module",
            "file:///srv/module",
            "git::file:///srv/module",
            "git::/srv/module",
            "git::ext::program",
            "git::--upload-pack=program",
            "git::ssh://-option/r",
            "git::ssh://%2Doption@a.test/r",
            "git::https://a.test/r?ref=--option",
            "git::https://a.test/r?ref=a:b",
            "git::https://a.test/r?sshkey=a2V5",
            "git::https://a.test/r//../x",
            "https://a.test/m.zip?checksum=file:/srv/sums",
            "https://a.test/m.zip?checksum=file:file:///srv/sums",
            "hg::https://a.test/r",
            "s3::https://a.test/r",
        ] {
            assert!(ModuleLocation::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_accepted_location_is_remote(text in "(git::|file::|)(https://|ssh://|file://|git@|/|)[a-cé:/@.?=&%-]{0,16}") {
            if let Ok(ModuleLocation { getter: Getter::Git { url, .. } | Getter::Archive { url, .. } | Getter::Page { url }, subdir }) = ModuleLocation::parse(&text) {
                prop_assert!(["https", "http", "ssh"].contains(&url.scheme()) && url.has_host());
                prop_assert!(subdir.iter().flat_map(|subdir| subdir.split('/')).all(|segment| segment != ".."));
            }
        }
    }
}
