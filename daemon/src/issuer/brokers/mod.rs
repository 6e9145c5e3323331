//! The built-in issuers, one file each.

mod codes;
mod dbsec;
mod dbsec_calls;
mod dbsec_limits;
mod kis;
mod kis_calls;
mod kiwoom;
mod kiwoom_calls;
mod korean_time;
mod ls;
mod ls_calls;
mod nh;
mod nh_calls;
mod subscriptions;
mod toss;
mod toss_calls;

use std::rc::Rc;

use super::api::Api;
use super::issuance::Issuer;

/// Each broker, as the issuer of its tokens and as the API that takes them.
pub fn built_in() -> [(Rc<dyn Issuer>, &'static dyn Api); 6] {
    [
        (Rc::new(ls::Ls), &ls::Ls),
        (Rc::new(kis::Kis), &kis::Kis),
        (Rc::new(kiwoom::Kiwoom), &kiwoom::Kiwoom),
        (Rc::new(dbsec::DbSec), &dbsec::DbSec),
        (Rc::new(toss::Toss), &toss::Toss),
        (Rc::new(nh::Nh), &nh::Nh),
    ]
}
