//! The rule about `spec.maintenanceWindows`.

use crate::rules::engine::prelude::*;
use crate::syntax::window;

rules!(
    /// The operator cannot decode the manifest, and leaves the whole cluster alone.
    #[deny(Operator)]
    #[reads(Schedules)]
    #[remedy(
        "write it as 01:00-06:00 or Sat:01:00-06:00, and split one that passes midnight in \
              two"
    )]
    #[examples(
        example(
            "spec.maintenanceWindows[0]",
            "maintenanceWindows: ['23:00-01:00']",
            "maintenanceWindows: ['23:00-23:59', 'Sun:0:00-01:00']",
        ),
        example(
            "spec.maintenanceWindows[0]",
            "maintenanceWindows: ['01:0-02:00']",
            "maintenanceWindows: ['01:00-01:00']",
        )
    )]
    fn maintenance_window_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for node in subject.spec.get("maintenanceWindows").items() {
            if let Some((text, Err(fault))) =
                node.text().map(|text| (text, window::Window::parse(text)))
            {
                report.at(node, format!("{} {fault}", Quoted(text)));
            }
        }
    }
);
