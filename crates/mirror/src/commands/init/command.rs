//! Reads the root modules, tries the store, and then writes the file.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use model::{Program, Settings, StoreLocation};
use oci::Access;

use super::file::Contents;
use super::names::{self, Rights};
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::Finding;
use crate::resolve::{Purpose, Resolution};
use crate::sources::Store;

pub struct NewProject {
    pub file: PathBuf,
    /// The value of `to` in it.
    pub store: String,
    /// How many root modules each program has.
    pub roots: BTreeMap<Program, usize>,
    /// Why `publish` would be refused on this machine.
    pub refusal: Option<Error>,
}

pub async fn init(context: &Context, to: &StoreLocation) -> Result<NewProject, Error> {
    let (config, file) = (&context.config, PathBuf::from(Settings::NAME));
    // A project inside another would escape that one's policy.
    let above = config.project.as_ref().map(|project| project.file.clone());
    if let Some(existing) = above.or_else(|| estate::first_settings_file(Path::new("."))) {
        return Err(Usage::ProjectExists(existing).into());
    }
    let set = Resolution::read(context, &config.set_paths, Purpose::Mirror)?;
    let (to, modules_to, refusal) = match (to, Store::open_destination(context, to, Access::Pull)?) {
        (StoreLocation::Registry(template), _) => {
            let (names, rights) = names::choose(context, &set, template).await?;
            let refusal = if let Rights::Refused(error) = rights { Some(error) } else { None };
            (StoreLocation::Registry(names.providers), names.modules, refusal)
        }
        _ => (to.clone(), None, None),
    };

    let failures = set.failures();
    context.events.warn_of(failures.iter().filter_map(|item| {
        let message = format!(
            "`{}` cannot be read; fix it, or see `exclude` in the new file: {}",
            item.subject(),
            item.error.as_ref()?
        );
        Some(Finding { cause: "unreadable".to_owned(), place: item.subject(), message: message.into() })
    }));
    let unreadable = failures.into_iter().flat_map(|item| item.exclude).collect();
    let contents = Contents { to, modules_to, programs: config.programs.clone(), unreadable };
    fs_err::File::create_new(&file)?.write_all(contents.text().as_bytes())?;

    let mut roots = BTreeMap::new();
    set.own_roots().for_each(|it| *roots.entry(it.root.program).or_default() += 1);
    Ok(NewProject { file, store: contents.store(), roots, refusal })
}
