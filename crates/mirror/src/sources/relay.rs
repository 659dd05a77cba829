//! Asks an origin registry on behalf of a consumer whose `host` block hides it.

use model::{Address, Hostname};
use net::Url;
use serde_json::{Map, Value};

use super::discovery::{Discovery, json, module_location};
use crate::context::Context;
use crate::error::Error;

/// The fields of both protocols that hold a URL, which may be relative.
const LINKS: [&str; 4] = ["download_url", "shasums_url", "shasums_signature_url", "location"];

type OnLocation = dyn Fn(&str) -> Result<(), Error> + Send + Sync;

pub struct Relay {
    discovery: Discovery,
    on_location: Box<OnLocation>,
}

/// An origin's reply, with absolute URLs.
pub struct Relayed {
    /// The value of `X-Terraform-Get`.
    pub location: Option<String>,
    pub body: Map<String, Value>,
}

impl Relay {
    pub fn new(context: &Context) -> Result<Self, Error> {
        Ok(Self { discovery: Discovery::new(&context.network)?, on_location: Box::new(|_| Ok(())) })
    }

    /// `observer` is told a module's location before the consumer is.
    pub fn on_location(self, observer: impl Fn(&str) -> Result<(), Error> + Send + Sync + 'static) -> Self {
        Self { on_location: Box::new(observer), ..self }
    }

    /// The host's discovery document.
    pub async fn services(&self, host: &Hostname) -> Result<Map<String, Value>, Error> {
        let (mut services, base) = self.discovery.document(host).await?;
        services.values_mut().for_each(|url| make_absolute(url, &base));
        Ok(services)
    }

    /// Gets `rest` below the address in its origin's protocol. `None` for a 404.
    pub(crate) async fn get(&self, address: &Address, rest: &[&str]) -> Result<Option<Relayed>, Error> {
        let (id, name) = match address {
            Address::Provider(it) => ("providers.v1", vec![it.namespace(), it.type_name()]),
            Address::Module(it) => ("modules.v1", vec![it.namespace(), it.name(), it.system()]),
            _ => return Ok(None),
        };
        let service = self.discovery.service(&address.hostname(), id).await?;
        let Some(response) = self.discovery.get(&service, service.url(&[&name, rest].concat())).await? else {
            return Ok(None);
        };
        let mut body: Map<_, _> = if response.body.is_empty() { Map::new() } else { json(&response)? };
        let resolve = |text: &str| module_location(&response.url, text).unwrap_or_else(|_| text.to_owned());
        for (field, link) in body.iter_mut().filter(|(field, _)| LINKS.contains(&field.as_str())) {
            match link.as_str().filter(|_| field == "location") {
                Some(location) => *link = resolve(location).into(),
                None => make_absolute(link, &response.url),
            }
        }
        let location = response.header("x-terraform-get").map(resolve);
        body.get("location")
            .and_then(Value::as_str)
            .into_iter()
            .chain(location.as_deref())
            .try_for_each(&self.on_location)?;
        Ok(Some(Relayed { location, body }))
    }
}

fn make_absolute(link: &mut Value, base: &Url) {
    if let Some(url) = link.as_str().filter(|text| Url::parse(text).is_err()).and_then(|text| base.join(text).ok()) {
        *link = url.as_str().into();
    }
}
