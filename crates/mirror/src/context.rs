//! What every command starts from. It has no behaviour of its own: each stage takes the parts that it needs.

use std::sync::Arc;

use model::StoreLocation;

use crate::config::{Config, Options};
use crate::environment::Environment;
use crate::error::{Error, Usage};
use crate::event::{Event, Events};
use crate::network::Network;
use crate::scheduler::Scheduler;

pub struct Context {
    pub(crate) config: Config,
    pub(crate) network: Network,
    pub(crate) scheduler: Scheduler,
    pub(crate) events: Events,
}

impl Context {
    /// Reads the settings file and the CA files.
    pub fn new(
        options: Options,
        environment: Environment,
        observer: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let events = Events(Arc::new(observer));
        let config = Config::load(options, &environment)?;
        let options = &config.options;
        // A version usually has two packages in transit at once.
        let connections = options.jobs.saturating_mul(2);
        let settings =
            net::Settings { timeout: options.timeout, retries: options.retries, connections, roots: Vec::new() };
        let network = Network::new(settings, options.ca_files.clone(), environment, events.clone())?;
        let scheduler = Scheduler::new(options.jobs, events.clone());
        Ok(Self { config, network, scheduler, events })
    }

    /// The store that was given with `flag`, or else the one in the settings' `to`.
    pub fn store_or_default(&self, given: Option<StoreLocation>, flag: &'static str) -> Result<StoreLocation, Error> {
        given.or_else(|| self.config.default_store()).ok_or_else(|| Usage::NoStore { flag }.into())
    }
}
