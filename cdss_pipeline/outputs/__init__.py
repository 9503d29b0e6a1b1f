"""What people and other systems read: explanations, reports and exports."""
