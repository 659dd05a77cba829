//! The kinds of artifact. All that differs between them is behind the [`Kind`] trait.

mod git;
mod kind;
mod module;
mod provider;
mod single;

use model::Address;

pub(crate) use self::kind::Kind;

pub(crate) fn of(address: &Address) -> Box<dyn Kind> {
    match address.clone() {
        Address::Provider(address) => Box::new(provider::Provider(address)),
        Address::Module(address) => Box::new(module::Module(address)),
        Address::Git(address) => Box::new(git::GitModule(address)),
    }
}
