"""The names by which a column, variable or dimension declares its role."""

import re

# A capital T is as often a temperature.
TIME_NAME = re.compile(
    r"(t|(?i:(elapsed|rel\w*|unix)?[ _]?time(stamps?|s)?|date(time)?|elapsed|epoch|sec(ond)?s?|ms"
    r"|millis|minutes?|hours?|days?|weeks?|months?|quarter|years?|age|doy|period"
    r"|zeit|datum|temps|tiempo|tempo|fecha))(?![a-z\d])"
)
# These also name other quantities, so the column must have even steps too.
TIME_HINT = re.compile(r"time|stamp|date|clock|tick|unix|^(m?jd|ts|tout|t\d)(?![a-z])", re.I)
INDEX_NAME = re.compile(
    r"(i|n|unnamed: 0|(row|sample|step|frame|record|scan)?[ _]?(index|idx|no|nr|#|id)?)\.?", re.I
)
RUN_NAME = re.compile(
    r"(run|trial|traj(ectory)?|episode|rep(licate|eat|etition)?|reali[sz]ation|member|session"
    r"|subject|participant|patient|series|sequence|experiment|sweep|segment|batch|seed"
    r"|sim(ulation)?|recording|epoch|case|track)[ _.-]?(id|index|idx|no|nr|num(ber)?|name|#)?\.?"
    r"|((?!chan|sensor|station|site|feature|var)\w+[ _])?id",
    re.I,
)
CHANNEL_NAME = re.compile(
    r"((ch|channel|column|signal)_?)?(names|labels)|(channel|column|feature|var(iable)?)s?", re.I
)
RATE_NAME = re.compile(r"fs|s?rate|sr|sfreq|sampl(e|ing)[ _]?(rate|freq(uency)?)(_?hz)?", re.I)
STEP_NAME = re.compile(r"dt|sampl(e|ing)[ _]?(interval|period)", re.I)
