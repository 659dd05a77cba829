//! Stops a plan in a root module that was initialised with something that is now denied, or locked otherwise.

use std::path::Path;

use logins::Environment;
use model::{Address, LockFile, Settings, Version};

use super::command::data_folder;
use super::kept_modules::InstalledModules;
use crate::error::Error;
use crate::project::{Project, is_downloaded};
use crate::project_lock::Lock;

/// `named_settings` take the place of the project's. A saved plan has its own copy of the modules.
pub fn check_before_plan(
    folder: &Path,
    named_settings: Option<&Path>,
    is_saved: bool,
    environment: &Environment,
) -> Result<(), Error> {
    let (own_settings, data) = (Project::around(folder).map(|it| it.file), data_folder(folder, environment));
    let Some(settings_file) = named_settings.or(own_settings.as_deref()).filter(|_| data.exists()) else {
        return Ok(());
    };
    let settings = estate::read_settings(settings_file)?;
    check_providers(folder, &data, &settings)?;

    let Some(modules) = InstalledModules::read(&data).filter(|_| !is_saved) else { return Ok(()) };
    let of_project = own_settings.as_deref().map(Lock::beside).filter(|file| Lock::exists(file));
    let Some(lock) = Lock::read(&of_project.unwrap_or_else(|| Lock::beside(settings_file)))? else { return Ok(()) };
    for (address, version, commit) in modules.versions_in(&lock) {
        check_ban(&settings, address, version, commit)?;
    }
    // Terragrunt's copies are renewed before it starts.
    if is_downloaded(&estate::real_path(folder)) { Ok(()) } else { modules.check_unmoved(&lock) }
}

fn check_providers(folder: &Path, data: &Path, settings: &Settings) -> Result<(), Error> {
    // The program itself reports a lock file that it cannot read.
    let bytes = fs_err::read(folder.join(LockFile::NAME)).unwrap_or_default();
    for (provider, entry) in LockFile::parse(LockFile::NAME, &bytes).unwrap_or_default().providers {
        if data.join("providers").join(provider.to_string()).join(entry.version.to_string()).exists() {
            check_ban(settings, &provider.into(), &entry.version, None)?;
        }
    }
    Ok(())
}

fn check_ban(settings: &Settings, address: &Address, version: &Version, commit: Option<&str>) -> Result<(), Error> {
    let named = |rule| Error::At { subject: format!("{address} {version}"), cause: Box::new(Error::from(rule)) };
    settings.admission.check_bans(address, version, commit).map_err(named)
}
