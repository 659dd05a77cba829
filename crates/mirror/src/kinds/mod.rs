//! The kinds of artifact. All that differs between them is behind the [`Kind`] trait.
//!
//! A kind has an address and versions, each of which is one zip for each platform or one for all. To add one:
//!
//! 1. In `model`, add a variant to `Address` with a `home` and repository names, and say how the settings name it.
//! 2. Implement [`Kind`], on `single` or `per_platform`, with a new `bundle_format`.
//! 3. Give `sources::Upstream` methods that list and offer its versions, and make its needs in `resolve`.
//! 4. Recognise it in `identity`, `report`, `resolve::everything`, `catalog::screen` and `commands::sbom`.
//! 5. Add its hints in `cli`, any routes in `serve`, and its manifests to `docs/formats.md`.
//!
//! If its packages are not zips, `artifact`, `download` and `commands::since` also need the media type.

mod git;
mod kind;
mod module;
mod per_platform;
mod provider;
mod single;
mod tofu;

use model::Address;

pub(crate) use self::kind::Kind;

pub(crate) fn of(address: &Address) -> Box<dyn Kind> {
    match address.clone() {
        Address::Provider(address) => Box::new(provider::Provider(address)),
        Address::Module(address) => Box::new(module::Module(address)),
        Address::Git(address) => Box::new(git::GitModule(address)),
        Address::Tofu => Box::new(tofu::Tofu),
    }
}
