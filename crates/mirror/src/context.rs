//! What every command starts from.  Each stage takes the parts that it needs.

use std::path::PathBuf;
use std::sync::Arc;

use model::{CliConfig, Program};

use crate::config::{Config, Options};
use crate::environment::Environment;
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
        let config = Config::resolve(options, &environment)?;
        let network = Network::new(settings, ca_files, environment, events.clone())?;
        let scheduler = Scheduler::new(config.jobs, events.clone());
        Ok(Self { config, network, scheduler, events })
    }

    pub fn environment(&self) -> &Environment {
        &self.network.environment
    }

    /// The user's CLI configuration, as tofu merges it.
    pub fn cli_config(&self) -> Result<CliConfig, Error> {
        Ok(self.network.tofu_config()?.merged.clone())
    }

    /// The absolute path and the content of each file of the CLI configuration that `program` reads.
    pub fn cli_config_files(&self, program: Program) -> Result<Vec<(PathBuf, Vec<u8>)>, Error> {
        self.network.tofu_config()?.files_for(program, self.environment(), &self.events)
    }

    /// The report of a command whose items are all known at once.
    pub fn report(&self, items: Vec<Item>) -> Report {
        self.scheduler.announce(&items);
        Report::new(items)
    }
}
