//! Follows a module registry's download reply to the module's files, as tofu and its go-getter do.

use futures::stream::TryStreamExt;
use net::{Request, Response, Url};
use package::{Checksum, Expected, Getter, ModuleLocation, location_in_page};
use serde::Deserialize;

use super::discovery::{Discovery, Service, json, module_location};
use super::upstream::{Files, Offer};
use crate::error::{Error, Unusable};

const HEADER: &str = "x-terraform-get";
/// tofu's limit.
const MAX_PAGES: usize = 10;
/// How much of a page is searched for its `meta` tag.
const PAGE_LIMIT: usize = 1 << 20;

#[derive(Default, Deserialize)]
struct Reply {
    location: Option<String>,
    /// If this is present, the location is that of an archive, whatever its name.
    use_registry_credentials: Option<bool>,
}

pub(super) struct ModuleDownload<'a> {
    pub(super) client: &'a net::Client,
    pub(super) discovery: &'a Discovery,
    pub(super) service: &'a Service,
}

impl ModuleDownload<'_> {
    pub(super) async fn offer(&self, response: &Response) -> Result<Offer, Error> {
        let reply: Reply = if response.body.is_empty() { Reply::default() } else { json(response)? };
        let text = reply.location.as_deref().filter(|location| !location.is_empty());
        let text = text.or_else(|| response.header(HEADER)).ok_or(Unusable::NoModuleLocation)?;
        let mut location = parse(&response.url, text)?;
        if reply.use_registry_credentials.is_none() {
            location = self.follow_pages(location).await?;
        }
        let revision = location.commit().map(str::to_owned);
        let (url, checksum) = match location.getter {
            Getter::Git { url, reference } => {
                return Ok(Offer::of_files(Files::Git { url, reference }, location.subdir, revision));
            }
            Getter::Archive { url, checksum: Some(Expected::InList(list)) } => {
                let checksum = self.listed_checksum(list, &url).await?;
                (url, Some(checksum))
            }
            Getter::Archive { url, checksum: Some(Expected::Checksum(checksum)) } => (url, Some(checksum)),
            Getter::Archive { url, checksum: None } | Getter::Page { url } => (url, None),
        };
        let request = match reply.use_registry_credentials {
            Some(false) => Request::get(url),
            _ => self.discovery.asset(self.service, url)?,
        };
        Ok(Offer::of_files(Files::Archive { request: Box::new(request), checksum }, location.subdir, None))
    }

    /// The result is still a page if that names no other location. It may then be an archive with an unusual name.
    async fn follow_pages(&self, mut location: ModuleLocation) -> Result<ModuleLocation, Error> {
        for _ in 0..=MAX_PAGES {
            let Getter::Page { url } = &location.getter else { return Ok(location) };
            let Some(next) = self.ask(url).await? else { return Ok(location) };
            let ModuleLocation { getter, subdir } = parse(url, &next)?;
            let subdir = subdir.into_iter().chain(location.subdir).reduce(|outer, inner| format!("{outer}/{inner}"));
            location = ModuleLocation { getter, subdir };
        }
        Err(Unusable::TooManyLocations(MAX_PAGES).into())
    }

    async fn ask(&self, page: &Url) -> Result<Option<String>, Error> {
        let mut url = page.clone();
        url.query_pairs_mut().append_pair("terraform-get", "1");
        let download = match self.client.download(self.discovery.asset(self.service, url)?, 0).await {
            // The signed URL of an archive is not valid with one more argument.
            Err(error) if error.status().is_some() && !error.is_transient() => return Ok(None),
            download => download?,
        };
        if let Some(location) = download.header(HEADER).filter(|location| !location.is_empty()) {
            return Ok(Some(location.to_owned()));
        }
        let (mut pieces, mut start) = (download.into_content().0, Vec::new());
        while start.len() < PAGE_LIMIT
            && let Some(piece) = pieces.try_next().await?
        {
            start.extend_from_slice(&piece);
        }
        Ok(location_in_page(&String::from_utf8_lossy(&start)))
    }

    async fn listed_checksum(&self, list: Url, archive: &Url) -> Result<Checksum, Error> {
        let absent = Unusable::NoArchiveChecksum { url: net::redacted(&list) };
        let list = self.discovery.small_file(self.service, list).await?;
        let path = percent_encoding::percent_decode_str(archive.path()).decode_utf8_lossy();
        Ok(Checksum::in_list(&String::from_utf8_lossy(&list.body), &path).ok_or(absent)?)
    }
}

fn parse(base: &Url, text: &str) -> Result<ModuleLocation, Error> {
    Ok(ModuleLocation::parse(&module_location(base, text)?).map_err(Unusable::ModuleLocation)?)
}
