//! Decides which program each root module is for.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use model::{LockFile, Program};

use super::reader::KEPT_TERRAFORM_LOCK;
use super::version_files::VersionFiles;
use crate::folders::files::folder_entries;
use crate::folders::mounts::Mounts;
use crate::module::is_configuration_file;
use crate::needs::root::Root;
use crate::options::Programs;
use crate::terragrunt::NamedProgram;

/// `read` gives every root module as one program sees it. The result has each for the programs that it is to be read for.
pub(super) fn for_programs<E>(
    mounts: &Mounts,
    mut read: impl FnMut(Program) -> Result<Vec<Root>, E>,
) -> Result<Vec<Root>, E> {
    let has_counterparts = match mounts.programs() {
        Programs::Each(programs) => {
            let each: Vec<_> = programs.iter().map(|program| read(*program)).collect::<Result<_, _>>()?;
            return Ok(each.into_iter().flatten().collect());
        }
        programs => matches!(programs, Programs::OwnWithCounterparts),
    };
    let (as_tofu, mut pins, mut own) = (read(Program::Tofu)?, VersionFiles::default(), HashMap::new());
    for root in &as_tofu {
        own.entry(root.path.clone()).or_insert_with(|| own_program(root, mounts, &mut pins));
    }
    let doubtful = as_tofu.iter().filter(|root| has_counterparts && may_run_terraform(root, mounts, &mut pins));
    let doubtful: HashSet<_> = doubtful.map(|root| root.path.clone()).collect();
    if doubtful.is_empty() && own.values().all(|program| *program == Program::Tofu) {
        return Ok(as_tofu);
    }

    let (mut roots, mut of_terraform) = (Vec::new(), HashSet::new());
    for root in read(Program::Terraform)? {
        let program = own.get(&root.path).copied().unwrap_or_else(|| own_program(&root, mounts, &mut pins));
        if program == Program::Terraform {
            of_terraform.insert(root.path.clone());
            roots.push(root);
        } else if doubtful.contains(&root.path) {
            roots.push(Root { is_counterpart: true, ..root });
        }
    }
    let for_tofu = as_tofu.into_iter().map(|root| Root { is_counterpart: of_terraform.contains(&root.path), ..root });
    roots.extend(for_tofu.filter(|root| has_counterparts || !root.is_counterpart));
    roots.sort_by(|a, b| (a.is_counterpart, &a.path).cmp(&(b.is_counterpart, &b.path)));
    Ok(roots)
}

/// The sign that is most surely about this root module decides.
fn own_program(root: &Root, mounts: &Mounts, pins: &mut VersionFiles) -> Program {
    if let NamedProgram::Is(program) = root.named_program {
        return program;
    }
    let path = mounts.absolute(&root.path);
    let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
    let is_terraforms = match root.lock.as_ref().and_then(LockFile::program) {
        Some(program) => program == Program::Terraform && !has_only_tofu_files(folder),
        None => match pins.nearest(folder) {
            Some((Program::Terraform, file)) if file.parent() == Some(folder) => !has_only_tofu_files(folder),
            // A file above the checkout is this machine's, and must not give another result than in CI.
            Some((Program::Terraform, file)) => {
                mounts.is_in_project(folder, &file) && !are_for_tofu(folder).contains(&true)
            }
            _ => false,
        },
    };
    if is_terraforms { Program::Terraform } else { Program::Tofu }
}

/// Whether anything points to Terraform, even if a surer sign does not.
fn may_run_terraform(root: &Root, mounts: &Mounts, pins: &mut VersionFiles) -> bool {
    let has_its_lock = |lock: &LockFile| {
        lock.program() == Some(Program::Terraform) || root.lock_folder.join(KEPT_TERRAFORM_LOCK).is_file()
    };
    let folder = mounts.absolute(&root.path);
    root.named_program == NamedProgram::Unknown
        || root.lock.as_ref().is_some_and(has_its_lock)
        || pins
            .nearest(&folder)
            .is_some_and(|(program, file)| program == Program::Terraform && file.parent() == Some(&folder))
}

fn has_only_tofu_files(folder: &Path) -> bool {
    are_for_tofu(folder) == [true].into()
}

/// For each configuration file in the folder, whether only tofu reads it.
fn are_for_tofu(folder: &Path) -> HashSet<bool> {
    let names = folder_entries(folder).unwrap_or_default().into_iter().map(|(name, _)| name);
    let is_for_tofu = |name: String| name.trim_end_matches(".json").rsplit('.').next() == Some("tofu");
    names.filter(|name| is_configuration_file(name)).map(is_for_tofu).collect()
}
