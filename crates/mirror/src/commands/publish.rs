//! `publish`: mirrors a set into a registry or a layout.

use logins::Side;
use model::StoreLocation;
use oci::Access;

use super::pipeline;
use crate::context::Context;
use crate::error::Error;
use crate::report::Report;
use crate::sources::Source;

pub async fn publish(context: &Context, from: Option<&StoreLocation>, to: &StoreLocation) -> Result<Report, Error> {
    let side = if matches!(to, StoreLocation::Registry(_)) { Side::SecondRegistry } else { Side::OnlyRegistry };
    let source = Source::open(context, from, side)?;
    pipeline::run(context, Access::Push, &source, Some(to)).await
}
