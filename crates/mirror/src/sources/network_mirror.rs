//! The provider network mirror protocol: its two JSON documents, and a client.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Platform, Platforms, ProviderAddress, Version};
use net::{Response, Url};
use oci::Digest;
use serde::{Deserialize, Serialize};

use super::discovery::{Discovery, Service, json, parse_url, web_url};
use super::upstream::{Offer, Offered, Upstream, Versions};
use crate::artifact::Metadata;
use crate::error::{Error, Missing, SkippedVersions};
use crate::network::Network;

/// `index.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct VersionList {
    versions: BTreeMap<String, serde_json::Value>,
}

/// `<version>.json`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Archives {
    pub(crate) archives: BTreeMap<String, Archive>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Archive {
    #[serde(default)]
    pub(crate) hashes: Vec<String>,
    pub(crate) url: String,
}

impl<'a> FromIterator<&'a Version> for VersionList {
    fn from_iter<I: IntoIterator<Item = &'a Version>>(versions: I) -> Self {
        Self { versions: versions.into_iter().map(|version| (version.to_string(), serde_json::json!({}))).collect() }
    }
}

pub(super) struct NetworkMirror {
    base: Url,
    discovery: Discovery,
}

impl NetworkMirror {
    pub(super) fn new(network: &Network, url: &str) -> Result<Self, Error> {
        Ok(Self { discovery: Discovery::new(network)?, base: parse_url(url)? })
    }

    async fn get(&self, address: &ProviderAddress, file: &str) -> Result<(Service, Response), Error> {
        let service = self.discovery.service_at(&self.base).await?;
        let url = service.url(&[&address.hostname().ascii(), address.namespace(), address.type_name(), file]);
        let absent = Missing::InNetworkMirror { url: net::redacted(&url), skipped: SkippedVersions::default() };
        let response = self.discovery.get(&service, url).await?.ok_or(absent)?;
        Ok((service, response))
    }
}

#[async_trait]
impl Upstream for NetworkMirror {
    async fn provider_versions(&self, address: &ProviderAddress) -> Result<Versions, Error> {
        let list: VersionList = json(&self.get(address, "index.json").await?.1)?;
        Ok(Versions::parse(list.versions.into_keys(), str::parse))
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
        version: &Version,
        platforms: &Platforms,
    ) -> Result<Offer, Error> {
        let (service, response) = match self.get(address, &format!("{version}.json")).await {
            Err(Error::Missing(mut absent)) => {
                // The list may show that the version is there under a name that is not valid.
                if let Missing::InNetworkMirror { skipped, .. } = &mut *absent {
                    *skipped = self.provider_versions(address).await.unwrap_or_default().skipped;
                }
                return Err(Error::Missing(absent));
            }
            reply => reply?,
        };
        let archives = json::<Archives>(&response)?.archives.into_iter();
        let archives: BTreeMap<Platform, _> =
            archives.filter_map(|(name, archive)| Some((name.parse().ok()?, archive))).collect();
        let mut offer = Offer::unsigned(archives.keys().cloned().collect());
        for (platform, Archive { hashes, url }) in
            archives.into_iter().filter(|(platform, _)| platforms.contains(platform))
        {
            let zh: Vec<_> = hashes.iter().filter_map(|hash| Digest::from_hex(hash.strip_prefix("zh:")?)).collect();
            let digest = if let [only] = zh[..] { Some(only) } else { None };
            let metadata = Metadata { digest, mirror_hashes: hashes, ..Metadata::default() };
            let request = self.discovery.asset(&service, web_url(&response.url, &url)?)?;
            let name = model::package_name(address, version, &platform);
            offer.packages.insert(platform, Offered::of_remote_zip(name, request, metadata));
        }
        Ok(offer)
    }
}
