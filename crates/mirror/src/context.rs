//! What every command starts from. Each stage takes the parts that it needs.

use std::sync::Arc;

use logins::{Environment, User};

use crate::config::{Config, Options};

use crate::error::Error;
use crate::event::{Event, Events};
use crate::network::Network;
use crate::report::{Item, Report};
use crate::scheduler::Scheduler;

pub struct Context {
    pub config: Config,
    pub(crate) network: Network,
    pub(crate) scheduler: Scheduler,
    pub events: Events,
}

impl Context {
    /// Reads the settings file and the CA files.
    pub fn new(
        options: Options,
        environment: Environment,
        observer: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let events = Events(Arc::new(observer));
        // A version usually has two packages in transit at once.
        let connections = options.jobs.saturating_mul(2);
        let pauses = net::Pauses::injected(|name| environment.text(name));
        let settings = net::Settings {
            timeout: options.timeout,
            retries: options.retries,
            pauses,
            connections,
            roots: Vec::new(),
        };
        let ca_files = options.ca_files.clone();
        let config = Config::resolve(options, &environment, &events)?;
        let network = Network::new(settings, ca_files, environment, events.clone())?;
        let scheduler = Scheduler::new(config.jobs, events.clone());
        Ok(Self { config, network, scheduler, events })
    }

    pub fn user(&self) -> &User {
        &self.network.user
    }

    /// The report of a command whose items are all known at once.
    pub fn report(&self, items: Vec<Item>) -> Report {
        self.scheduler.announce(&items);
        Report::new(items)
    }
}
