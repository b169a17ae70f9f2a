// SPDX-License-Identifier: GPL-2.0

//! `rsloader monitor`.

use crate::device::{Event, Events};
use crate::output::{ASIDE, BAD, Format, GOOD, complain, styled};
use crate::verdict::{strerror, write_reasons};
use anyhow::Result;
use std::io::{self, Write};

/// Print each load, refusal and unload as it happens, whichever loader it is from
#[derive(clap::Args)]
pub struct Monitor {
    #[command(flatten)]
    format: Format,
}

impl Monitor {
    pub fn run(self) -> Result<bool> {
        let mut events = Events::open()?;
        complain(format_args!("rsloader: watching loads and unloads"));
        loop {
            let event = events.next()?;
            self.format.print(&event, |out| write(&event, out))?;
        }
    }
}

fn write(event: &Event, out: &mut dyn Write) -> io::Result<()> {
    if let Some(count) = event.count {
        return writeln!(out, "{} {count} events", styled(BAD, "lost"));
    }
    let style = match &*event.event {
        "loaded" => GOOD,
        "refused" => BAD,
        _ => ASIDE,
    };
    let module = event.module.as_deref().unwrap_or("?");
    write!(out, "{module}: {}", styled(style, &event.event))?;
    let details = [
        event.loader.as_deref().map(|loader| match loader {
            "stock" => " by the stock loader".to_owned(),
            _ => format!(" by {loader}"),
        }),
        event.pid.map(|pid| format!(" for process {pid}")),
        event.errno.map(|errno| format!(": {}", strerror(errno))),
        event.status.map(|status| format!(" with status {status}")),
    ];
    writeln!(out, "{}", details.into_iter().flatten().collect::<String>())?;
    write_reasons(out, &event.errors)
}
