//! What is needed to contact any host: the HTTP client, and the configuration that credentials come from.

use std::path::PathBuf;
use std::sync::Arc;

use logins::{Environment, User};

use crate::callers::Callers;
use crate::error::{Error, Usage};
use crate::event::Events;

#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) client: net::Client,
    pub(crate) user: Arc<User>,
    pub(crate) events: Events,
    pub(crate) callers: Arc<Callers>,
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
        let observer = events.clone();
        let user = User::new(environment, client.settings().timeout, move |text| observer.warn(text));
        Ok(Self { client, user: Arc::new(user), events, callers: Arc::default() })
    }
}
