//! Where files are: on disk, in a downloaded package, or where Terragrunt would copy them.

pub(crate) mod checkout;
pub(crate) mod files;
pub(crate) mod package;

pub(crate) mod search;

pub(crate) mod folder;
pub(crate) mod variables_files;

pub(crate) mod mounts;

pub(crate) mod stack_scope;
