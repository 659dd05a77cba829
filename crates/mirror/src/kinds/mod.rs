//! The kinds of artifact. All that differs between them is behind the [`Kind`] trait.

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
