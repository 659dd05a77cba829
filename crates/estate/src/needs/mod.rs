//! A root module and what it needs: its calls, its state and its providers.

pub(crate) mod call;
pub(crate) mod generic_host;
pub(crate) mod state_file;

pub(crate) mod state;
pub(crate) mod visits;

pub(crate) mod root;

pub(crate) mod providers;
