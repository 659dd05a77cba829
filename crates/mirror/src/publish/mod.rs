//! The third stage: plans what each version needs, copies it by digest, and writes its tag last.

mod export_failure;

mod branches;
mod confirm;
mod filesystem_mirror;
mod order;
mod plan;
mod signers;

mod job;

mod publisher;

pub(crate) use self::export_failure::ExportFailure;
pub(crate) use self::filesystem_mirror::FilesystemMirror;
pub(crate) use self::publisher::Publisher;
