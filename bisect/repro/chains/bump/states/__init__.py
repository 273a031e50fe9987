"""From a project as it is to the two exact locks of its bump."""
