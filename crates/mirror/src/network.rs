//! What is needed to contact any host: the HTTP client, and the configuration that credentials come from.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::environment::Environment;
use crate::error::{Error, Usage};
use crate::event::Events;

use crate::tofu_config::TofuConfig;

#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) client: net::Client,
    pub(crate) environment: Arc<Environment>,
    pub(crate) events: Events,

    tofu_config: Arc<OnceLock<Result<Arc<TofuConfig>, Error>>>,
}

impl Network {
    pub(crate) fn new(
        mut settings: net::Settings,
        mut ca_files: Vec<PathBuf>,
        environment: Environment,
        events: Events,
    ) -> Result<Self, Error> {
        if let Some(file) = environment.path("SSL_CERT_FILE") {
            // On Linux the verifier reads this variable instead of the system's roots. Elsewhere it ignores it.
            if !cfg!(target_os = "linux") {
                ca_files.push(file);
            } else if environment.path("SSL_CERT_DIR").is_none() {
                settings.trust_system_folders();
            }
        }
        for file in ca_files {
            settings.trust_file(&file).map_err(|reason| Usage::CaFile { file, reason })?;
        }
        let no_proxy = environment.text("NO_PROXY").or_else(|| environment.text("no_proxy"));
        let client = net::Client::with_no_proxy(settings, no_proxy.unwrap_or_default());
        Ok(Self { client, environment: Arc::new(environment), events, tofu_config: Arc::default() })
    }

    /// Read on first use, so that a broken CLI configuration does not stop work on local stores.
    pub(crate) fn tofu_config(&self) -> Result<Arc<TofuConfig>, Error> {
        self.tofu_config.get_or_init(|| TofuConfig::load(&self.environment, &self.events).map(Arc::new)).clone()
    }
}
