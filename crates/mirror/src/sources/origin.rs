//! The provider and module registry protocols.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{join, try_join, try_join_all};
use model::{Checksums, GitVersion, ModuleAddress, Platform, Platforms, ProviderAddress, Version};
use net::Url;
use oci::{Digest, Memo};
use package::{Evidence, KeySource};
use serde::Deserialize;

use super::discovery::{Discovery, Service, date_of, json, web_url};
use super::module_download::ModuleDownload;
use super::tofu_releases::TofuReleases;
use super::upstream::{Location, Offer, Offered, Upstream, Versions};
use crate::artifact::Metadata;
use crate::error::{Error, Integrity, Missing, SkippedVersions, Unusable};
use crate::network::Network;
use crate::provenance::Provenance;

const PROVIDERS: &str = "providers.v1";
const MODULES: &str = "modules.v1";

pub(super) struct Origin {
    network: Network,
    discovery: Discovery,
    listings: Memo<ProviderAddress, Result<Arc<Listing>, Error>>,
    tofu: TofuReleases,
}

struct Listing {
    versions: BTreeMap<Version, BTreeSet<Platform>>,
    skipped: SkippedVersions,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct VersionsReply {
    versions: Option<Vec<ListedVersion>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ListedVersion {
    version: String,
    platforms: Option<Vec<ListedPlatform>>,
}

#[derive(Deserialize)]
struct ListedPlatform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct PackageReply {
    protocols: Option<Vec<String>>,
    os: String,
    arch: String,
    filename: String,
    shasum: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<PublicKey>>,
}

#[derive(Deserialize)]
struct PublicKey {
    ascii_armor: String,
}

impl Origin {
    /// `tofu_url` is that of the settings' `tofu` block.
    pub(super) fn new(network: &Network, tofu_url: Option<Url>) -> Result<Self, Error> {
        let (discovery, tofu) = (Discovery::new(network)?, TofuReleases::new(network, tofu_url));
        Ok(Self { network: network.clone(), discovery, listings: Memo::default(), tofu })
    }

    async fn listing(&self, address: &ProviderAddress) -> Result<Arc<Listing>, Error> {
        let fetch = async {
            let service = self.discovery.service(address.hostname(), PROVIDERS).await?;
            let url = service.url(&[address.namespace(), address.type_name(), "versions"]);
            let unknown = || Missing::Address { host: address.hostname().clone(), kind: "provider" };
            let reply: VersionsReply = json(&self.discovery.get(&service, url).await?.ok_or_else(unknown)?)?;
            let warnings = reply.warnings.into_iter().flatten().map(|warning| format!("the registry says: {warning}"));
            let mut listing = Listing {
                versions: BTreeMap::new(),
                skipped: SkippedVersions::default(),
                warnings: warnings.collect(),
            };
            for listed in reply.versions.into_iter().flatten() {
                let platforms =
                    listed.platforms.into_iter().flatten().filter_map(|it| Platform::new(&it.os, &it.arch).ok());
                if let Ok(version) = listed.version.parse() {
                    listing.versions.insert(version, platforms.collect());
                } else {
                    let name = listed.version;
                    listing.warnings.push(format!("the registry lists {name:?}, which is not a valid version"));
                    listing.skipped.0.push(name);
                }
            }
            Ok(Arc::new(listing))
        };
        self.listings.get(address.clone(), fetch).await
    }

    /// Each reply with the URL that its links are relative to.
    async fn packages(
        &self,
        service: &Service,
        address: &ProviderAddress,
        version: &Version,
        platforms: &BTreeSet<Platform>,
    ) -> Result<BTreeMap<Platform, (Url, PackageReply)>, Error> {
        let replies = platforms.iter().map(|platform| async move {
            let version = version.to_string();
            let url = service.url(&[
                address.namespace(),
                address.type_name(),
                &version,
                "download",
                platform.os(),
                platform.arch(),
            ]);
            let Some(response) = self.discovery.get(service, url).await? else { return Ok(None) };
            let reply: PackageReply = json(&response)?;
            if (reply.os.as_str(), reply.arch.as_str()) != (platform.os(), platform.arch()) {
                let offered = format!("{}_{}", reply.os, reply.arch);
                return Err(Error::from(Integrity::WrongPlatform { asked: platform.clone(), offered }));
            }
            Ok(Some((platform.clone(), (response.url, reply))))
        });
        Ok(try_join_all(replies).await?.into_iter().flatten().collect())
    }

    /// Also returns its date.
    async fn evidence(
        &self,
        service: &Service,
        base: &Url,
        reply: &PackageReply,
    ) -> Result<(Evidence, Option<u64>), Error> {
        let file = async |link: &str| self.discovery.small_file(service, web_url(base, link)?).await;
        let (checksums, signature) = try_join(file(&reply.shasums_url), file(&reply.shasums_signature_url)).await?;
        let keys = reply.signing_keys.iter().flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        let (date, keys) = (date_of(&checksums, &signature), keys.map(|key| key.ascii_armor.clone()).collect());
        Ok((Evidence { checksums: checksums.body.into(), signature: Some(signature.body.into()), keys }, date))
    }
}

#[async_trait]
impl Upstream for Origin {
    async fn provider_versions(&self, address: &ProviderAddress) -> Result<Versions, Error> {
        let listing = self.listing(address).await?;
        Ok(Versions { valid: listing.versions.keys().cloned().collect(), skipped: listing.skipped.clone() })
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
        version: &Version,
        platforms: &Platforms,
    ) -> Result<Offer, Error> {
        let service = self.discovery.service(address.hostname(), PROVIDERS).await?;
        let listed = async {
            let listing = self.listing(address).await?;
            let Some(available) = listing.versions.get(version) else {
                let newest = listing.versions.keys().rfind(|version| !version.is_prerelease());
                let (host, version, newest) = (address.hostname().clone(), version.clone(), newest.cloned());
                let skipped = listing.skipped.clone().relevant(|meant| *meant == version);
                return Err(Error::from(Missing::Version { host, version, newest, skipped }));
            };
            Ok((available.clone(), listing.warnings.clone()))
        };
        let ((available, warnings), replies) = match platforms {
            Platforms::Only(named) => {
                let (listed, replies) = join(listed, self.packages(&service, address, version, named)).await;
                (listed?, replies?)
            }
            Platforms::All => {
                let listed = listed.await?;
                if listed.0.is_empty() {
                    return Err(Unusable::NoPlatformList.into());
                }
                let replies = self.packages(&service, address, version, &listed.0).await?;
                (listed, replies)
            }
        };
        if let Some(platform) =
            available.iter().find(|platform| platforms.contains(platform) && !replies.contains_key(platform))
        {
            return Err(Unusable::NoDownload(platform.clone()).into());
        }
        let mut offer = Offer { keys_from: KeySource::Origin, warnings, ..Offer::unsigned(available) };
        let mut date = None;
        for (platform, (base, reply)) in replies {
            let has_line = |it: &Evidence| {
                Checksums::parse(&it.checksums).is_ok_and(|list| list.sha256_of(&reply.filename).is_some())
            };
            if !offer.evidence.iter().any(has_line) {
                let (evidence, its_date) = self.evidence(&service, &base, &reply).await?;
                offer.evidence.push(evidence);
                date = date.max(its_date);
            }
            let protocols = reply.protocols.unwrap_or_default();
            if offer.packages.is_empty()
                && !protocols.is_empty()
                && !protocols.iter().any(|it| matches!(it.split('.').next(), Some("5" | "6")))
            {
                offer.warnings.push(format!(
                    "tofu cannot run it, because it supports only plugin protocol {}",
                    protocols.join(", ")
                ));
            }
            let digest = Digest::from_hex(&reply.shasum).ok_or_else(|| Integrity::InvalidShasum(platform.clone()))?;
            let request = self.discovery.asset(&service, web_url(&base, &reply.download_url)?)?;
            let provenance = Some(Provenance::new(&request.url).dated(date));
            let metadata = Metadata { digest: Some(digest), provenance, ..Metadata::default() };
            offer.available.insert(platform.clone());
            offer.packages.insert(platform, Offered::of_remote_zip(reply.filename, request, metadata));
        }
        Ok(offer)
    }

    async fn module_versions(&self, address: &ModuleAddress) -> Result<Versions, Error> {
        #[derive(Deserialize)]
        struct Reply {
            modules: Vec<VersionsReply>,
        }
        let service = self.discovery.service(address.hostname(), MODULES).await?;
        let url = service.url(&[address.namespace(), address.name(), address.system(), "versions"]);
        let unknown = || Missing::Address { host: address.hostname().clone(), kind: "module" };
        let reply: Reply = json(&self.discovery.get(&service, url).await?.ok_or_else(unknown)?)?;
        let listed = reply.modules.into_iter().take(1).filter_map(|module| module.versions).flatten();
        let versions = Versions::parse(listed.map(|listed| listed.version), Version::parse_module);
        for name in &versions.skipped.0 {
            self.network.events.warn(format!("`{address}` lists {name:?}, which is not a valid version"));
        }
        Ok(versions)
    }

    async fn module(&self, address: &ModuleAddress, version: &Version) -> Result<Offer, Error> {
        let (discovery, service) = (&self.discovery, &self.discovery.service(address.hostname(), MODULES).await?);
        let url =
            service.url(&[address.namespace(), address.name(), address.system(), &version.to_string(), "download"]);
        let (host, version) = (address.hostname().clone(), version.clone());
        let unknown = || Missing::Version { host, version, newest: None, skipped: SkippedVersions::default() };
        let response = discovery.get(service, url).await?.ok_or_else(unknown)?;
        ModuleDownload { client: &self.network.client, discovery, service }.offer(&response).await
    }

    fn git_module(&self, version: &GitVersion) -> Result<Offer, Error> {
        Ok(Offer::of_module(Location::Commit(version.clone()), None))
    }

    async fn tofu_versions(&self) -> Result<Versions, Error> {
        self.tofu.versions().await
    }

    async fn tofu(&self, version: &Version, platforms: &Platforms) -> Result<Offer, Error> {
        self.tofu.offer(version, platforms).await
    }

    fn is_origin(&self) -> bool {
        true
    }
}
