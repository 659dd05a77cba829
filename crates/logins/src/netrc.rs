//! The logins in the user's `.netrc`, for the files that a registry or a network mirror links to.

use estate::read_input;
use model::{Netrc, NetrcEntry};
use net::{Authorization, Request, Secret, Url};

use crate::environment::System;
use crate::error::Error;
use crate::user::User;

#[derive(Default)]
pub struct DownloadLogins(Netrc);

impl DownloadLogins {
    /// A file that cannot be read gives only a warning, since most downloads need no login.
    pub fn load(User { environment, warn, .. }: &User) -> Self {
        let name = if environment.system == System::Windows { "_netrc" } else { ".netrc" };
        let in_home = || Some(environment.home()?.join(name));
        let file = environment.path("NETRC").or_else(in_home).filter(|file| file.exists() && !file.is_dir());
        let Some(file) = file else { return Self::default() };
        let read = || Ok::<_, Error>(Netrc::parse(&file.display().to_string(), &read_input(&file)?)?);
        let ignored = |error: &Error| warn(format!("the netrc file is ignored: {error}"));
        Self(read().inspect_err(ignored).unwrap_or_default())
    }

    /// A request with the login in `url` if it has one. Otherwise `token` is tried first, and then the file's login.
    pub fn request(&self, mut url: Url, token: Option<Authorization>) -> Request {
        if let Some(login) = Authorization::take_from(&mut url) {
            return Request::get(url).authorized(Some(login));
        }
        let usual_port = if url.scheme() == "http" { 80 } else { 443 };
        let entry = self.0.entry(url.host_str().unwrap_or_default(), url.port(), usual_port);
        // `default` matches every host, so it is never sent unencrypted.
        let entry = entry.filter(|entry| entry.machine.is_some() || url.scheme() == "https");
        let login = entry.map(|entry| Authorization::Basic {
            username: entry.login.clone(),
            password: Secret::new(&entry.password),
        });
        let request = Request::get(url);
        match entry {
            None => request.authorized(token),
            // `tofu init` sends no login for a provider, so an outdated one must not break a public download.
            Some(NetrcEntry { machine: Some(_), .. }) if token.is_none() => {
                request.authorized(login).or_authorized(None)
            }
            // `default` matches every host, and an object store rejects a signed URL that comes with a login.
            Some(_) => request.authorized(token).or_authorized(login),
        }
    }
}
