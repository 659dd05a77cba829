//! How `init` is run for one root module: its arguments, its variables, and what each of its modules then sees.

pub(crate) mod arguments;

pub(crate) mod working_folder;

mod root_values;

pub(crate) mod instance;
