//! OCI stores (a layout, a bundle, a registry) and copying between them. Knows nothing of `OpenTofu`.

mod bridge;
mod bundle;
mod content;
mod copy;
mod digest;
pub mod durable;
mod encode;
mod error;
mod layout;
mod manifest;
mod memo;
mod pull_through;
mod registry;
mod removal;
mod repository;
mod signatures;
mod staging;
mod temporary;

pub use bridge::{BlockingReader, BlockingWriter};
pub use bundle::{Bundle, BundleSigner, BundleWriter, WriteError, Written, signature_of, split_parts};
pub use content::{ByteStream, Content, blocking};
pub use copy::{Observer, copy_children, copy_manifests, push_empty_config};
pub use digest::Digest;
pub use error::{Action, Error, Refusal};
pub use layout::{Durability, Freed, Identify, Identity, Ingest, Layout, Swept, Unpacked, hash_file};
pub use manifest::{Annotations, Descriptor, Document, INDEX, MANIFEST, Manifest, Platform};
pub use memo::{Memo, Recent};
pub use pull_through::PullThrough;
pub use registry::{Access, Credential, Keychain, Login, Probe, Registries, RegistryRepository, RegistrySettings};
pub use removal::{Delete, Deletion, Inventory, Outcome, Plan, Removal};
pub use repository::{Catalog, ReadOnlyTarget, Repository, Target};
pub use signatures::{copy_signatures, has_new_signatures, signature_tags, signatures_of};
pub use staging::Staging;
pub use temporary::{TemporaryFolder, temporary_file};
