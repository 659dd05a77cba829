//! The releases of tofu itself, from the project's own downloads or from a mirror of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use futures::future::try_join3;
use logins::DownloadLogins;
use model::{Checksums, Hostname, PackageName, Platform, Platforms, Version};
use net::{Request, Response, StatusCode, Url};
use oci::{Digest, Memo};
use package::{Evidence, KeySource};
use serde::Deserialize;

use super::discovery::{date_of, json, parse_url, successful};
use super::upstream::{Location, Offer, Offered, Versions, ZipLocation};
use crate::artifact::Metadata;
use crate::error::{Error, Missing, SkippedVersions, Usage};
use crate::network::Network;
use crate::provenance::Provenance;

const VERSIONS_URL: &str = "https://get.opentofu.org/tofu/api.json";
const KEY_URL: &str = "https://get.opentofu.org/opentofu.asc";
const FILES_URL: &str = "https://github.com/opentofu/opentofu/releases/download";

type Listing = BTreeMap<Version, BTreeSet<Platform>>;

pub(super) struct TofuReleases {
    network: Network,
    /// `None` for the project's own downloads.
    mirror: Option<Url>,
    logins: OnceLock<DownloadLogins>,
    listing: Memo<(), Result<Listing, Error>>,
    key: Memo<(), Result<Option<String>, Error>>,
}

#[derive(Deserialize)]
struct VersionsReply {
    versions: Vec<ListedVersion>,
}

#[derive(Deserialize)]
struct ListedVersion {
    id: String,
    files: Vec<String>,
}

impl TofuReleases {
    pub(super) fn new(network: &Network, mirror: Option<Url>) -> Self {
        let (logins, listing, key) = Default::default();
        Self { network: network.clone(), mirror, logins, listing, key }
    }

    pub(super) async fn versions(&self) -> Result<Versions, Error> {
        Ok(self.listing().await?.into_keys().collect::<Vec<_>>().into())
    }

    pub(super) async fn offer(&self, version: &Version, platforms: &Platforms) -> Result<Offer, Error> {
        let mut listing = self.listing().await?;
        let Some(available) = listing.remove(version) else {
            let host = Hostname::from_ascii(self.url(VERSIONS_URL, "")?.authority()).map_err(Usage::InvalidName)?;
            let newest = listing.into_keys().rfind(|version| !version.is_prerelease());
            return Err(Missing::Version {
                host,
                version: version.clone(),
                newest,
                skipped: SkippedVersions::default(),
            }
            .into());
        };
        let file = |name: &str| {
            let path = format!("v{version}/{name}");
            self.url(&format!("{FILES_URL}/{path}"), &path)
        };
        let list = format!("tofu_{version}_SHA256SUMS");
        // The `.sig` file beside it is cosign's.
        let (checksums, signature, key) =
            try_join3(self.get(file(&list)?), self.get(file(&format!("{list}.gpgsig"))?), self.key()).await?;
        let (parsed, mut offer) = (Checksums::parse(&checksums.body).ok(), Offer::unsigned(available.clone()));
        let date = date_of(&checksums, &signature);
        for platform in available.into_iter().filter(|platform| platforms.contains(platform)) {
            let name = model::tofu_package_name(version, &platform);
            let digest = parsed.as_ref().and_then(|list| Digest::from_hex(list.sha256_of(&name)?));
            let request = self.request(file(&name)?);
            let provenance = Some(Provenance::new(&request.url).dated(date));
            let location = Location::Tarball(ZipLocation::Remote(Box::new(request)));
            let metadata = Metadata { digest, provenance, ..Metadata::default() };
            offer.packages.insert(platform, Offered { name, metadata, location });
        }
        let (checksums, signature) = (checksums.body.into(), Some(signature.body.into()));
        let evidence = vec![Evidence { checksums, signature, keys: key.into_iter().collect() }];
        Ok(Offer { evidence, keys_from: KeySource::Origin, ..offer })
    }

    async fn listing(&self) -> Result<Listing, Error> {
        let fetch = async {
            let reply: VersionsReply = json(&self.get(self.url(VERSIONS_URL, "api.json")?).await?)?;
            let entry = |ListedVersion { id, files }| {
                let version = id.parse().ok()?;
                let platforms =
                    files.iter().filter_map(|name| PackageName::tofu_platform_for(name, &version)).collect();
                Some((version, platforms))
            };
            Ok(reply.versions.into_iter().filter_map(entry).collect())
        };
        self.listing.get((), fetch).await
    }

    /// A mirror need not have the key, since `signing_keys` may contain all of it.
    async fn key(&self) -> Result<Option<String>, Error> {
        let fetch = async {
            let response = self.network.client.send(&self.request(self.url(KEY_URL, "opentofu.asc")?)).await?;
            match response.status {
                StatusCode::NOT_FOUND => Ok(None),
                _ => Ok(Some(String::from_utf8_lossy(&successful(response)?.body).into_owned())),
            }
        };
        self.key.get((), fetch).await
    }

    /// Where a file is: at `official`, or at `path` in the mirror.
    fn url(&self, official: &str, path: &str) -> Result<Url, Error> {
        let Some(mut url) = self.mirror.clone() else { return parse_url(official) };
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path.split('/'));
        Ok(url)
    }

    fn request(&self, url: Url) -> Request {
        self.logins.get_or_init(|| DownloadLogins::load(&self.network.user)).request(url, None)
    }

    async fn get(&self, url: Url) -> Result<Response, Error> {
        successful(self.network.client.send(&self.request(url)).await?)
    }
}
